"""Runs one vendor's discovery backend, and applies the health checks that all vendors share."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import replace
from typing import cast

from .._backend.discovery import DiscoveryBackend
from .._backend.health import add_faults
from .._backend.scan_context import ScanContext
from .._labels import Labels
from .._model.device import Device, get_common_value
from .._model.facts import DriverFacts
from .._model.scan_result import ScanResult
from .._system.pci import PciFunction, normalize_address
from . import pcie_aer, pcie_link

DeviceMarker = Callable[[list[Device]], None]
"""Adds the stored faults, such as those from the kernel log, to the physical devices."""


def scan_vendor(
    backend: DiscoveryBackend, context: ScanContext, functions: list[PciFunction], mark_devices: DeviceMarker
) -> ScanResult:
    """Return the devices of `backend`. `functions` may include other vendors' PCI functions."""
    accelerators = [
        function
        for function in functions
        if function.vendor_id in backend.spec.pci_vendor_ids and backend.is_accelerator(function)
    ]
    managed = _filter_managed_functions(backend, context, accelerators)
    context.functions = [function for function in managed if backend.is_bound_to_driver(function)]
    unbound = [function for function in managed if function not in context.functions]
    if context.functions or (not accelerators and backend.has_non_pci_devices(context.host)):
        _discover_devices(backend, context, mark_devices)
    result = ScanResult(
        devices=context.schedulable_devices + _create_unbound_devices(backend, context, unbound),
        physical_devices=context.physical_devices,
        card_counts={backend.name: len(managed) or len(context.physical_devices)},
        passthrough_counts={backend.name: sum(function.is_passthrough for function in accelerators)},
    )
    if result.devices:
        has_control_nodes = _check_control_nodes(backend, context)
        driver: DriverFacts = {
            "version": context.driver_version,
            "loaded": bool(context.schedulable_devices),
            "ready": bool(context.schedulable_devices) and has_control_nodes,
            "pci_ids": sorted({f"{function.device_id:04x}" for function in managed}),
            "held_by": sorted({function.driver for function in unbound if function.driver}),
        }
        result.drivers[backend.name] = cast("DriverFacts", {**driver, **context.driver_details})
        if context.schedulable_devices:
            result.container_edits[backend.name] = backend.get_container_edits(context)
        if any(device.healthy for device in context.physical_devices):
            result.labels = backend.get_labels(context)
        if context.settings.pci_labels:
            result.labels.update(_build_pci_labels(managed))
    result.problems = [replace(problem, vendor=backend.name) for problem in context.problems]
    return result


def _filter_managed_functions(
    backend: DiscoveryBackend, context: ScanContext, functions: list[PciFunction]
) -> list[PciFunction]:
    """Return `functions` without those that are passed through or excluded, and report a note for each of those."""
    managed = []
    for function in functions:
        if function.is_passthrough:
            reason: str | None = f"is bound to {function.driver}"
        else:
            reason = backend.get_exclusion_reason(context.host, function)
        if reason:
            context.report_problem("not-ours", f"{backend.name} card {function.address} {reason}")
        else:
            managed.append(function)
    return managed


def _discover_devices(backend: DiscoveryBackend, context: ScanContext, mark_devices: DeviceMarker) -> None:
    context.physical_devices = backend.discover_devices(context)
    _account_for_functions(backend, context)
    has_tool_failed = any(problem.problem_type.makes_scan_incomplete for problem in context.problems)
    for device in context.physical_devices:
        function = context.find_function(device.pci)
        device.driver = function.driver if function else get_common_value(other.driver for other in context.functions)
        device.edits_key = backend.name
        if function:
            device.numa, device.pci_path = function.numa, list(function.bridges)
        elif device.pci and any(context.find_function(other.pci) for other in context.physical_devices):
            device.mark_unhealthy("its card has left the PCI bus or its driver", "device-lost", "reboot")
        if has_tool_failed and device.memory_mib is None and context.settings.list_sharing_rules(device)[0].select:
            device.mark_unhealthy(
                "the select condition cannot be evaluated without the vendor's tool", "device-unidentified"
            )
    mark_devices(context.physical_devices)
    _check_pcie(backend, context)
    _mark_unmonitored_devices(backend, context, context.physical_devices)
    _report_unhealthy_devices(context, context.physical_devices)
    context.schedulable_devices = backend.list_partitions(context)
    _report_unhealthy_devices(
        context, [device for device in context.schedulable_devices if device.parent and device.healthy]
    )
    _mark_unmonitored_devices(backend, context, context.schedulable_devices)


def _account_for_functions(backend: DiscoveryBackend, context: ScanContext) -> None:
    """Add an unhealthy device, or report a problem, for the bound PCI functions that have no device."""
    addresses = {device.pci for device in context.physical_devices}
    unmatched = [function for function in context.functions if function.address not in addresses]
    unaddressed_count = sum(device.pci is None for device in context.physical_devices)
    if not unaddressed_count:
        reason = "its driver has made no device of it"
        context.physical_devices += [backend.create_unhealthy_device(function, reason) for function in unmatched]
    elif unaddressed_count < len(unmatched):
        message = f"{len(unmatched)} {backend.name} cards have only {unaddressed_count} device nodes"
        context.report_problem("device-unaccounted", message)


def _check_pcie(backend: DiscoveryBackend, context: ScanContext) -> None:
    for function in context.functions:
        faults = list(pcie_aer.find_faults(context.host, function))
        if backend.has_fixed_link_width(context, function):
            faults += pcie_link.find_faults(context.host, function)
        if faults:
            devices = [device for device in context.physical_devices if device.pci == function.address]
            # No device is known to be on this function, so none can be withdrawn.
            faults = faults if devices else [fault._replace(severity="warning") for fault in faults]
            add_faults(context, devices, faults, f"{backend.name} {function.address}")


def _mark_unmonitored_devices(backend: DiscoveryBackend, context: ScanContext, devices: list[Device]) -> None:
    """Mark the `devices` whose health is unknown, because a read is blocked or the vendor's tool keeps failing."""
    for path, owner in context.host.reader.list_blocked_paths().items():
        addresses = list(filter(None, map(normalize_address, os.path.realpath(path).split("/"))))
        for device in devices:
            if device.pci == addresses[-1] if addresses else owner == backend.name:
                device.mark_unhealthy(f"reading {path} has not returned", "read-timeout")
    for tool, reason in context.tool_runner.list_expired_tools().items():
        for device in devices if tool in context.tool_names else ():
            device.mark_unhealthy(reason, "tool-unresponsive")


def _report_unhealthy_devices(context: ScanContext, devices: list[Device]) -> None:
    """Mark the `devices` that lack a device node, then report every unhealthy one."""
    for device in devices:
        if missing := [node for node in device.device_nodes if not context.host.exists(node)]:
            device.mark_unhealthy(f"{', '.join(missing)} is missing", "device-node-missing")
        if not device.healthy:
            location = f" at {device.pci}" if device.pci and device.pci != device.id else ""
            context.report_problem("device-unhealthy", f"{device.vendor} {device.id}{location}: {device.reason}")


def _check_control_nodes(backend: DiscoveryBackend, context: ScanContext) -> bool:
    """Return whether all control nodes exist. If one does not, report it and mark every device."""
    required = backend.spec.control_nodes if context.schedulable_devices else ()
    if missing := [node for node in required if not context.host.exists(node)]:
        context.report_problem("control-node-missing", f"{', '.join(missing)} is missing")
        # The kubelet stores an Allocate response, and would reuse one without the node for the life of the pod.
        for device in (*context.physical_devices, *context.schedulable_devices):
            device.mark_unhealthy(f"{missing[0]} is missing", "control-node-missing")
    return not missing


def _create_unbound_devices(
    backend: DiscoveryBackend, context: ScanContext, functions: list[PciFunction]
) -> list[Device]:
    """Report the `functions` that lack the vendor's driver, and return an unhealthy device for each."""
    devices = []
    for driver in sorted({function.driver or "" for function in functions}):
        group = [function for function in functions if (function.driver or "") == driver]
        reason = f"held by {driver}" if driver else "no driver is bound"
        # If the driver has bound other cards, this is a fault of the card, and the others are still advertised.
        code = "device-unhealthy" if context.functions else "driver-foreign" if driver else "driver-not-bound"
        context.report_problem(code, f"{backend.name} {', '.join(function.address for function in group)}: {reason}")
        devices += [backend.create_unhealthy_device(function, reason) for function in group]
    return devices


def _build_pci_labels(functions: list[PciFunction]) -> Labels:
    """Return Node Feature Discovery's labels for `functions`, with and without the PCI class."""
    return {
        f"feature.node.kubernetes.io/pci-{name}.present": "true"
        for function in functions
        for name in (f"{function.pci_class:04x}_{function.vendor_id:04x}", f"{function.vendor_id:04x}")
    }
