"""Releases a node's devices. Managed services are stopped; other processes and kernel modules need an opt-in flag."""

from __future__ import annotations

import contextlib
import os
import signal
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from typing import TypedDict

from .._agent.files import UNIT_NAME
from .._errors import AccelError
from .._host import Host
from .._kubelet.kubelet import PROCESS_NAMES
from .._model.facts import DeviceFacts
from .._registry.sharing import SHARING_BACKENDS
from .._registry.spec import VENDOR_SPECS
from .._system import kernel_modules
from .._system.device_processes import DeviceProcess, find_device_processes
from .._system.systemd import SYSTEMCTL_TIMEOUT, Unit
from .._wait import poll_while
from .permissions import Permissions
from .release_plan import ReleasePlan
from .stopped_record import (
    STOPPED_FILE,
    StoppedRecord,
    extend_stopped_record,
    read_stopped_record,
    write_stopped_record,
)

MANAGED_UNIT_PATTERNS = (
    UNIT_NAME,
    *(name for backend in SHARING_BACKENDS.values() for name in backend.service_patterns),
)
"""The device_plugin role starts these again."""
DRIVER_SERVICES = tuple(name for spec in VENDOR_SPECS.values() for name in spec.services)
DISPLAY_MODULES = tuple(name for spec in VENDOR_SPECS.values() for name in spec.display_modules)
"""A compute-only driver may not include these."""
TRANSIENT_PROCESS_TIMEOUT = 3
"""Seconds to wait for a short-lived process, such as a status tool, to exit by itself."""
TERMINATION_GRACE_PERIOD = 20
"""Seconds to wait for a process to exit after a signal."""


class ReleaseResult(TypedDict):
    changed: bool
    actions: list[str]
    reboot_reason: str
    """Why the modules were not unloaded, if a reboot may replace that. Otherwise empty."""


class RestoreResult(TypedDict):
    changed: bool
    warnings: list[str]


def list_device_nodes(devices: Iterable[DeviceFacts], vendors: Collection[str]) -> list[str]:
    """List the device and control nodes of `vendors`. A custom device's shared nodes may have unrelated users."""
    vendor_devices = (device for device in devices if device["maker"] in vendors or device["vendor"] in vendors)
    return [
        *(node for device in vendor_devices for node in device["nodes"]),
        *(node for vendor in vendors if vendor in VENDOR_SPECS for node in VENDOR_SPECS[vendor].control_nodes),
    ]


@dataclass(frozen=True)
class DeviceRelease:
    host: Host
    device_nodes: Sequence[str]
    vendors_to_unload: Sequence[str]
    permissions: Permissions
    is_permanent: bool = False
    """True for an uninstall, which restores nothing and never reboots."""
    managed_units: Sequence[str] = MANAGED_UNIT_PATTERNS
    """The managed services to stop. A reset leaves those of the other cards running."""

    def plan_release(self) -> ReleasePlan:
        """Plan for a node that still has its pods. The cluster steps decide about those."""
        processes = [] if self._must_reboot else self._wait_for_processes(TRANSIENT_PROCESS_TIMEOUT)
        host_processes = _format_processes(process for process in processes if not process.pod_uid)
        is_kill_missing = bool(host_processes) and not self.permissions.kill
        requires_reboot = self._must_reboot or (self._may_reboot and is_kill_missing)
        modules = [] if requires_reboot else self._list_loaded_modules()
        services = self._list_managed_services() + (self._list_driver_services() if modules else [])
        steps = {
            "Stop": ", ".join(services),
            "Kill": "" if requires_reboot else host_processes,
            "Unload": ", ".join(modules),
        }
        errors = [_format_kill_error(host_processes)] if is_kill_missing and not requires_reboot else []
        return ReleasePlan(
            steps=[f"{verb} {names}." for verb, names in steps.items() if names],
            precondition_errors=errors + self._check_unload_permission(modules),
            pod_uids=[] if self._may_reboot else [process.pod_uid for process in processes if process.pod_uid],
            requires_reboot=requires_reboot,
            unloads_driver=bool(self.vendors_to_unload),
        )

    def apply_release(self) -> ReleaseResult:
        actions: list[str] = []
        self._stop_services(self._list_managed_services(), actions)
        if self._must_reboot:
            return _build_result(actions, "the driver must be reloaded, and accel_allow_module_unload is not set")
        try:
            self._terminate_processes(actions)
            self._unload_modules(actions)
        except AccelError as error:
            if self._may_reboot:
                return _build_result(actions, str(error))
            if self.vendors_to_unload and not self.is_permanent:
                fix = "To reboot instead, set accel_allow_reboot to true."
                raise AccelError(f"{str(error).rstrip('.')}. {fix}") from error
            raise
        return _build_result(actions, "")

    @property
    def _may_reboot(self) -> bool:
        return self.permissions.reboot and not self.is_permanent and bool(self._list_loaded_modules())

    @property
    def _must_reboot(self) -> bool:
        return self._may_reboot and not self.permissions.module_unload

    def _list_loaded_modules(self) -> list[str]:
        modules = (name for vendor in self.vendors_to_unload for name in VENDOR_SPECS[vendor].kernel_modules)
        return kernel_modules.get_unload_order(self.host, modules)

    def _list_managed_services(self) -> list[str]:
        """List those to stop. In an uninstall the agent's removal stops them, once no pod needs them."""
        return [] if self.is_permanent else self._list_active_units(self.managed_units)

    def _list_driver_services(self) -> list[str]:
        names = [name for vendor in self.vendors_to_unload for name in VENDOR_SPECS[vendor].services]
        return self._list_active_units(names)

    def _list_active_units(self, patterns: Sequence[str]) -> list[str]:
        """List the active units that match `patterns`, in the order of `patterns`."""
        if not patterns:
            return []
        command = ["systemctl", "list-units", "--plain", "--no-legend", "--state=active,activating", *patterns]
        names = [line.split()[0] for line in self.host.run(command, SYSTEMCTL_TIMEOUT).stdout.splitlines()]
        return [name for pattern in patterns for name in names if fnmatch(name, pattern)]

    def _stop_services(self, services: Sequence[str], actions: list[str]) -> None:
        for name in services:
            Unit(self.host, name).run_action("stop")
            actions.append(f"stop {name}")

    def _wait_for_processes(self, timeout: float, *, include_pods: bool = True) -> list[DeviceProcess]:
        """Wait up to `timeout` seconds for processes outside pods to close the devices, and return all that remain.

        The managed services and the drivers' services are not counted.
        """
        ignored_units = (*MANAGED_UNIT_PATTERNS, *DRIVER_SERVICES)

        def list_processes() -> list[DeviceProcess]:
            return [
                process
                for process in find_device_processes(self.host, self.device_nodes)
                if not any(fnmatch(process.service or "", pattern) for pattern in ignored_units)
                and (include_pods or not process.pod_uid)
            ]

        def has_host_process(processes: list[DeviceProcess]) -> bool:
            return not all(process.pod_uid for process in processes)

        return poll_while(list_processes, timeout, 0.2, condition=has_host_process)

    def _terminate_processes(self, actions: list[str]) -> None:
        include_pods = bool(self.vendors_to_unload) or not self.is_permanent
        processes = self._wait_for_processes(TRANSIENT_PROCESS_TIMEOUT, include_pods=include_pods)
        if pod_processes := _format_processes(process for process in processes if process.pod_uid):
            raise AccelError(f"Devices are held by {pod_processes}. Remove such pods from this node.")
        if processes and not self.permissions.kill:
            raise AccelError(_format_kill_error(_format_processes(processes)))
        if services := [process.service for process in processes if process.service and self._is_restorable(process)]:
            extend_stopped_record(self.host, services=services)
            self._stop_services(services, actions)
            processes = self._wait_for_processes(0, include_pods=False)
        for signal_number in (signal.SIGTERM, signal.SIGKILL):
            for process in (process for process in processes if process.pid != 1):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(process.pid, signal_number)
                actions.append(f"{signal_number.name} {process}")
            processes = self._wait_for_processes(TERMINATION_GRACE_PERIOD, include_pods=False) if processes else []
        if processes:
            raise AccelError(
                f"Devices are still held by {_format_processes(processes)}. Stop whatever restarts such processes."
            )

    def _is_restorable(self, process: DeviceProcess) -> bool:
        """Return whether `process` is the main process of a service that is to be stopped now and started later.

        After a signal, systemd would restart such a service too early, or never. The kubelet must not stay stopped.
        """
        if self.is_permanent or process.command in PROCESS_NAMES:
            return False
        return Unit(self.host, process.service or "").get_properties("MainPID").get("MainPID") == str(process.pid)

    def _check_unload_permission(self, modules: list[str]) -> list[str]:
        if not modules or self.permissions.module_unload:
            return []
        flags = "accel_allow_module_unload" if self.is_permanent else "accel_allow_module_unload or accel_allow_reboot"
        return [f"The modules {', '.join(modules)} must be unloaded. Set {flags} to true."]

    def _unload_modules(self, actions: list[str]) -> None:
        if not (modules := self._list_loaded_modules()):
            return
        if errors := self._check_unload_permission(modules):
            raise AccelError(*errors)
        services = self._list_driver_services()
        if not self.is_permanent:
            extend_stopped_record(self.host, modules=modules[::-1], services=services)
        self._stop_services(services[::-1], actions)
        kernel_modules.unload_modules(self.host, modules)
        actions += [f"unload {name}" for name in modules]


def restore_services(host: Host, *, driver_only: bool = False) -> RestoreResult:
    """Load the recorded kernel modules and start the recorded services. The driver must be loaded already.

    With `driver_only`, the services that are not part of a driver stay stopped and recorded. A monitoring service
    that has a device open would block a new partition layout.
    """
    record, warnings = read_stopped_record(host), []
    for module in record.modules:
        output = host.run(["modprobe", module], kernel_modules.TIMEOUT)
        if output.status and module in DISPLAY_MODULES:
            warnings.append(f"The display module {module} was loaded before, and does not load now: {output.summary}")
        elif output.status:
            raise AccelError(
                f"the module {module} was loaded before, and does not load now: {output.summary}. "
                f"Rebuild it for this driver; or if it is not needed, remove it from {STOPPED_FILE.path}."
            )
    deferred_services = [name for name in record.services if driver_only and name not in DRIVER_SERVICES]
    for name in record.services:
        unit = Unit(host, name)
        if name not in deferred_services and unit.get_properties("LoadState").get("LoadState") == "loaded":
            unit.run_action("start")
    write_stopped_record(host, StoppedRecord(services=deferred_services))
    return {"changed": bool(record.modules or record.services), "warnings": warnings}


def _build_result(actions: list[str], reboot_reason: str) -> ReleaseResult:
    return {"changed": bool(actions), "actions": actions, "reboot_reason": reboot_reason}


def _format_processes(processes: Iterable[DeviceProcess]) -> str:
    return ", ".join(map(str, processes))


def _format_kill_error(processes: str) -> str:
    return f"Devices are held by {processes}. Stop such processes, or set accel_allow_kill to true."
