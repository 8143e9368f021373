"""Scans the hardware, and produces a DeviceSnapshot."""

from __future__ import annotations

import contextlib
import logging
import os
import time
from collections.abc import Callable
from dataclasses import replace

from ...plugins.module_utils._allocation import staging
from ...plugins.module_utils._errors import AccelError
from ...plugins.module_utils._host import Host
from ...plugins.module_utils._kubelet.kubelet import Kubelet
from ...plugins.module_utils._kubelet.pod_resources import DeviceAllocation
from ...plugins.module_utils._model.device import Device, Fault
from ...plugins.module_utils._model.scan_result import ScanResult
from ...plugins.module_utils._problems.problem import Problem
from ...plugins.module_utils._registry.discovery import DISCOVERY_BACKENDS
from ...plugins.module_utils._registry.spec import VENDOR_SPECS
from ...plugins.module_utils._scan.device_record import DeviceRecord
from ...plugins.module_utils._scan.driver_loading import load_driver
from ...plugins.module_utils._scan.recorded_card import build_lost_faults
from ...plugins.module_utils._scan.scan import scan_host
from ...plugins.module_utils._system import pci
from ..config import AgentConfig
from ..file_stamp import get_file_stamp
from ..snapshot import DeviceSnapshot
from .allocation_guard import AllocationGuard
from .kernel_log import KernelLog
from .record_store import RecordStore
from .tool_cache import CachingToolRunner

WATCHED_PATHS = sorted(
    {"/dev", "/etc/ld.so.cache", *(path for spec in VENDOR_SPECS.values() for path in spec.watched_paths)}
)
RETRY_INTERVAL = 2
"""Seconds between scans while a device is withheld, or there is one of RETRIED_PROBLEMS."""
RETRIED_PROBLEMS = ("scan-failed", "read-timeout", "state-unwritable")
log = logging.getLogger(__name__)


class Monitor:
    def __init__(
        self,
        host: Host,
        list_allocations: Callable[[], list[DeviceAllocation]] | None = None,
        clock: Callable[[], float] = time.monotonic,
        wall_clock: Callable[[], float] = time.time,
    ) -> None:
        self.host, self.tools, self.kernel_log = host, CachingToolRunner(host, clock), KernelLog(host)
        self._list_allocations = list_allocations or (lambda: Kubelet(host).list_allocations())
        self._guard = AllocationGuard(host, self._list_allocations)
        self._store = RecordStore(host, DeviceRecord(host, wall_clock))
        self._recorded_ids: set[str] = set()
        """The ids of the absent devices that the record supplied for the last scan."""
        self._published: DeviceSnapshot | None = None
        self._signature: object = None
        self._node_directories: set[str] = set()
        # Known from the start, since adding them to the signature later would count as a change.
        self._addresses = _list_accelerator_addresses(host)
        self._loaded_drivers: set[str] = set()
        self._clock, self._retry_time = clock, float("inf")

    @property
    def is_retry_due(self) -> bool:
        return self._clock() >= self._retry_time

    @property
    def _published_devices(self) -> list[Device]:
        return self._published.devices if self._published else []

    def has_hardware_changed(self, config: AgentConfig) -> bool:
        """Compare a cheap signature with that of the last call. sysfs and the kernel log's rate rule out inotify."""
        previous = self._signature
        try:
            self._signature = self._compute_signature(config)
        except OSError as error:
            self._signature = repr(error)
        return self._signature != previous

    def clear_load_problems(self) -> None:
        self.tools.load_problems, self.kernel_log.faults.problems, self._store.record.problems = [], [], []

    def scan_devices(self, config: AgentConfig) -> DeviceSnapshot:
        """Scan with `config`, and stage the devices. Pass any exception to `build_failed_snapshot`."""
        scan_result = self._scan_host(config)
        present = [device for device in scan_result.devices if device.device_nodes]
        devices = present + self._list_absent_devices(config, scan_result, present)
        self._addresses = sorted({device.pci for device in scan_result.devices if device.pci})
        directories = {os.path.dirname(node) for device in devices for node in device.device_nodes}
        self._node_directories = directories - set(WATCHED_PATHS)
        problems = scan_result.problems + self.tools.masked_failures
        problems += self.tools.load_problems + self.tools.save_problems + self.kernel_log.save_problems
        problems += self._store.save_problems
        for name, backend in DISCOVERY_BACKENDS.items():
            vendor_devices = [device for device in devices if device.backend_name == name]
            problems += backend.check_device_health(self.host, vendor_devices)
        problems += self._guard.withhold_devices(present)
        staged_edits, errors = staging.stage_devices(self.host, scan_result)
        for device in (device for device in present if device.id in errors):
            device.mark_unhealthy(f"its device nodes cannot be staged: {errors[device.id]}", "state-unwritable")
            problems.append(Problem("state-unwritable", f"{device.id}: {device.reason}"))
        try:
            self._remove_stale_nodes(scan_result, devices)
        except OSError as error:
            problems.append(Problem("state-unwritable", str(error)))
        device_edits = {
            device.id: DISCOVERY_BACKENDS[device.backend_name].get_device_edits(device)
            for device in present
            if device.backend_name in DISCOVERY_BACKENDS
        }
        problems, position = list(dict.fromkeys(problems)), self.kernel_log.faults.read_up_to
        return DeviceSnapshot(config, scan_result, devices, problems, staged_edits, device_edits, log_position=position)

    def build_failed_snapshot(self, config: AgentConfig, error: Exception) -> DeviceSnapshot:
        """Return the published devices, all unhealthy because of `error`."""
        problem = Problem("scan-failed", f"the scan failed: {error!r}")
        if not self._published or problem not in self._published.problems:
            log.error("the scan failed", exc_info=error)
        faults = (Fault(problem.code, problem.message, recovery_action="none"),)
        devices = [replace(device, faults=faults) for device in self._published_devices]
        scan_result = self._published.scan_result if self._published else ScanResult()
        return DeviceSnapshot(config, scan_result, devices, [problem], has_failed=True)

    def record_published(self, snapshot: DeviceSnapshot) -> None:
        """Log how `snapshot` differs from the previous one, and schedule a retry if it needs one."""
        if self._guard.is_switching:
            self._retry_time = self._clock()
        elif self._guard.is_withholding or any(problem.code in RETRIED_PROBLEMS for problem in snapshot.problems):
            self._retry_time = self._clock() + RETRY_INTERVAL
        else:
            self._retry_time = float("inf")
        self._log_changes(snapshot)
        self._published = snapshot

    def _compute_signature(self, config: AgentConfig) -> list[object]:
        self.tools.failure_timeout = config.tool_failure_timeout
        self.kernel_log.poll(config.settings)
        self._store.poll()
        paths = (*WATCHED_PATHS, *sorted(self._node_directories))
        return [
            *map(get_file_stamp, paths if self.host.is_live else map(self.host.path, paths)),
            self.host.list_directory(pci.DEVICES_DIRECTORY),
            # A reloaded driver can renumber its cards without a visible change in /dev.
            *(pci.get_binding_id(self.host, address) for address in self._addresses),
            self.kernel_log.faults.list_faults(config.settings),
            self._store.record.overrides,
            len(self._store.record.problems),
            self.tools.list_expired_tools(),
        ]

    def _scan_host(self, config: AgentConfig) -> ScanResult:
        self._retry_time = float("inf")  # or the daemon would queue another scan behind this one
        self.tools.failure_timeout = config.tool_failure_timeout
        self.kernel_log.poll(config.settings)
        self._store.poll()
        faults, record = self.kernel_log.faults, self._store.record
        record.cleared_addresses = self.kernel_log.cleared_addresses
        scan_result = scan_host(self.host, config.settings, self.tools, faults, record)
        if self._load_drivers(scan_result):
            scan_result = scan_host(self.host, config.settings, self.tools, faults, record)
        faults.clear_reset_cards(scan_result.physical_devices)
        self.kernel_log.save_faults()
        self._store.save_record()
        self.tools.evict_unused_entries()
        self.tools.save_results()
        return scan_result

    def _load_drivers(self, scan_result: ScanResult) -> bool:
        """Load the drivers that are not ready, and return whether there were any.

        After the first scan, only complete the setup of a driver that another program has loaded.
        """
        drivers = scan_result.drivers
        loaded = {name for name, driver in drivers.items() if driver["loaded"]}
        unready = {name for name, driver in drivers.items() if not driver["ready"] and not driver["held_by"]}
        # A reloaded driver may have another major number than the device nodes that remain from before.
        vendors = (unready & loaded) | (loaded - self._loaded_drivers) if self._published else unready
        self._loaded_drivers = loaded
        for name in vendors:
            try:
                load_driver(self.host, name)
            except (AccelError, OSError) as error:
                log.warning("%s", error)
        return bool(vendors)

    def _reconcile_with_published(self, config: AgentConfig, present: list[Device]) -> list[Device]:
        """Keep the published names of the unhealthy devices in `present`, and return the devices that have vanished.

        A device has not vanished if its card is now advertised in another form, or the settings have changed.
        """
        if not self._published or self._published.config.settings != config.settings:
            return []
        published = {device.id: device for device in self._published.devices}
        for device in present:
            if not device.healthy and device.id in published:  # a fault can hide the facts by which it was selected
                device.resource, device.replicas = published[device.id].resource, published[device.id].replicas
        present_keys = {key for device in present for key in (device.id, device.parent, device.pci) if key}
        faults = self.kernel_log.faults.list_faults(config.settings)
        return [
            replace(device, faults=build_lost_faults(faults.get(device.pci or "", [])))
            for device in self._published.devices
            if not {device.id, device.parent, device.pci} & present_keys
        ]

    def _list_absent_devices(self, config: AgentConfig, scan_result: ScanResult, present: list[Device]) -> list[Device]:
        """Return the devices that are advertised as unhealthy although they have no device nodes."""
        recorded = scan_result.lost_devices + self._store.record.list_driverless_devices(scan_result, config.settings)
        previous_ids, self._recorded_ids = self._recorded_ids, {device.id for device in recorded}
        skipped_ids = previous_ids | self._recorded_ids
        on_bus = self.host.list_directory(pci.DEVICES_DIRECTORY)
        # The record decides about a card that has left the PCI bus, since another card may have replaced it.
        return recorded + [
            device
            for device in self._reconcile_with_published(config, present)
            if device.id not in skipped_ids and (not device.pci or device.pci in on_bus)
        ]

    def _remove_stale_nodes(self, scan_result: ScanResult, devices: list[Device]) -> None:
        """Unstage the devices that are gone. An allocated one keeps its staged nodes, which identify its hardware."""
        stale_ids = staging.list_staged_ids(self.host) - {device.id for device in scan_result.devices}
        # Another card might get the device number of a card that has vanished.
        vanished_ids = stale_ids & {device.id for device in devices}
        staging.remove_devices(self.host, vanished_ids)
        # Until the new snapshot is published, the kubelet can still allocate the devices of the previous one.
        stale_ids -= vanished_ids | {device.id for device in self._published_devices}
        if stale_ids:
            with contextlib.suppress(AccelError):  # the allocations are unknown
                allocated_ids = {allocation.device_id for allocation in self._list_allocations()}
                staging.remove_devices(self.host, stale_ids - allocated_ids)

    def _log_changes(self, snapshot: DeviceSnapshot) -> None:
        previous_reasons = {device.id: device.reason for device in self._published_devices}
        for device in snapshot.devices:
            if previous_reasons.get(device.id, "") != device.reason:
                health = f"unhealthy: {device.reason}" if device.reason else "healthy"
                log.info("%s %s: %s", device.resource, device.id, health)
        previous_problems = self._published.problems if self._published else []
        for problem in snapshot.problems:
            if problem.code != "device-unhealthy" and problem not in previous_problems:
                log.warning("%s: %s", problem.code, problem.message)


def _list_accelerator_addresses(host: Host) -> list[str]:
    return sorted(
        function.address
        for name, backend in DISCOVERY_BACKENDS.items()
        for function in pci.list_functions(host, VENDOR_SPECS[name].pci_vendor_ids)
        if backend.is_accelerator(function)
    )
