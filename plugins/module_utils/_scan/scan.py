"""Scans a host: runs every vendor's discovery, then applies custom definitions, sharing rules and count checks."""

from __future__ import annotations

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from .._backend.discovery import DiscoveryBackend, filter_healthy_devices
from .._backend.scan_context import ScanContext, ToolRunner
from .._host import Host
from .._labels import Labels, build_labels
from .._model import selection
from .._model.device import CUSTOM_VENDOR, Device, get_common_value, get_min_memory
from .._model.scan_result import ScanResult
from .._model.settings import ScanSettings
from .._paths import AGENT_CONFIG_PATH
from .._problems.problem import Problem
from .._registry.discovery import DISCOVERY_BACKENDS
from .._system import pci
from .counts import find_count_problems
from .custom import add_custom_devices
from .device_record import DeviceRecord, list_physical_devices
from .disabled import mark_disabled_devices, report_disabled_devices
from .faults import FAULT_RECORD, FaultState, read_faults
from .sharing import apply_sharing_rules
from .vendor_scan import scan_vendor


def scan_host(
    host: Host,
    settings: ScanSettings,
    tool_runner: ToolRunner | None = None,
    faults: FaultState | None = None,
    record: DeviceRecord | None = None,
) -> ScanResult:
    """Return the devices of `host`, with their labels and problems. Changes nothing.

    If `faults` is None, the kernel log is read only on a node where the agent has run, because only the agent can
    clear a fault. If `record` is None, the device record is read only while the agent is installed.
    """
    backends = [backend for name, backend in DISCOVERY_BACKENDS.items() if settings.includes_vendor(name)]
    vendor_ids = {vendor_id for backend in backends for vendor_id in backend.spec.pci_vendor_ids}
    host.reader.release_returned_reads()
    functions = host.reader.run_operation(lambda: pci.list_functions(host, vendor_ids), settings.read_timeout)
    fault_state = faults or (read_faults(host, settings) if host.exists(FAULT_RECORD.path) else FaultState(host))
    record = record or (DeviceRecord(host) if host.exists(AGENT_CONFIG_PATH) else None)
    overrides = record.overrides if record else []
    deadline = time.monotonic() + settings.timeout

    def mark_devices(devices: list[Device]) -> None:
        """Mark a vendor's physical `devices`, before its partitions and labels are derived from them."""
        fault_state.mark_devices(devices, settings)
        mark_disabled_devices(devices, settings, overrides)
        if record:
            record.mark_locked_out_devices(devices)

    def run_backend(backend: DiscoveryBackend) -> ScanResult:
        def run_attempt() -> ScanResult:
            context = ScanContext(host, settings, tool_runner or ToolRunner(host), deadline)
            return scan_vendor(backend, context, functions, mark_devices)

        return host.reader.run_operation(run_attempt, settings.read_timeout, owner=backend.name)

    result = ScanResult()
    # Concurrently, so that one vendor's hung tool does not consume another's timeout.
    with ThreadPoolExecutor(len(DISCOVERY_BACKENDS)) as pool:
        for vendor_result in pool.map(run_backend, backends):
            result.merge_result(vendor_result)
    add_custom_devices(host, settings.custom, result)
    result.card_counts.update(
        Counter(device.resource for device in result.devices if device.backend_name == CUSTOM_VENDOR)
    )
    partitions = [device for device in result.devices if device.parent]
    mark_disabled_devices([*list_physical_devices(result), *partitions], settings, overrides)
    apply_sharing_rules(settings, result, DISCOVERY_BACKENDS)
    if record:
        record.update_cards(backends, functions, result, settings, fault_state.list_faults(settings))
        result.problems += record.problems
    report_disabled_devices(result, settings)
    result.labels.update(_build_node_labels(result.devices))
    for path in host.reader.list_blocked_paths():
        result.problems.append(Problem("read-timeout", f"reading {path} has not returned"))
    result.problems += fault_state.problems + find_count_problems(host, settings, result)
    return result


def build_selection_request(host: Host, settings: ScanSettings) -> dict[str, Any] | None:
    """Return the result that a module must send to its action plugin before it can scan with `settings`, if any."""
    conditions = [rule.select for rule in settings.sharing if rule.select]
    if not conditions or settings.selected is not None:
        return None
    return selection.build_request(conditions, scan_host(host, replace(settings, sharing=())).devices)


def _build_node_labels(devices: list[Device]) -> Labels:
    """Return the vendor-neutral labels, `accel.node/*`."""
    if not devices:
        return {}
    # Custom devices may be network cards or anything else, so they count only on a node with no vendor's card.
    devices = [device for device in devices if device.backend_name != CUSTOM_VENDOR] or devices
    healthy_devices = filter_healthy_devices(devices)
    models = {device.model for device in healthy_devices}
    values = {
        "present": True,
        "vendor": get_common_value(device.backend_name for device in devices) or "mixed",
        "model": "mixed" if len(models) > 1 else get_common_value(models),
        "count": len(healthy_devices),
        "memory": get_min_memory(healthy_devices),
    }
    return build_labels(values, "accel.node/")
