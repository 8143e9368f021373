"""Devices that are out of service on purpose. They are unhealthy, and no reason for a playbook to fail."""

from __future__ import annotations

import re
from collections.abc import Sequence

from .._model.device import Device, Fault
from .._model.scan_result import ScanResult
from .._model.settings import ScanSettings
from .._problems.problem import Problem
from .identity import Identity, match_identities
from .overrides import Override

DISABLED_CODE = "device-disabled"
NAME_PATTERN = re.compile(r"[^\s,()]*[^\s,():]")
"""Matches each id and PCI address in a problem's message."""


def is_disabled(device: Device) -> bool:
    return any(fault.code == DISABLED_CODE for fault in device.faults)


def mark_disabled_devices(devices: Sequence[Device], settings: ScanSettings, overrides: Sequence[Override]) -> None:
    """Mark those of `devices` that `settings` or `overrides` disable. Each device must occur only once."""
    for device in devices:
        for name, reason in settings.disabled_devices.items():
            if has_name(device, name):
                device.add_fault(_build_fault(f"accel_disabled_devices: {reason}"))
    identities = list(map(Identity.from_device, devices))
    for override_index, device_index in match_identities([entry.identity for entry in overrides], identities).items():
        if reason_text := overrides[override_index].reason:
            devices[device_index].add_fault(_build_fault(reason_text, overrides[override_index].time))


def has_name(device: Device, name: str) -> bool:
    return name.lower() in (device.id.lower(), device.pci, (device.parent or "").lower())


def report_disabled_devices(result: ScanResult, settings: ScanSettings) -> None:
    """Replace the problems that `result` has for each disabled device by a warning."""
    devices = [*result.physical_devices, *result.devices, *result.lost_devices]
    disabled_ids = {device.id for device in devices if is_disabled(device)}
    if disabled_ids:
        result.problems = [
            problem
            for problem in result.problems
            if problem.code != "device-unhealthy" or not _names_only_disabled_devices(problem, devices)
        ]
    warnings = (
        Problem(DISABLED_CODE, f"{device.backend_name} {Identity.from_device(device)}: {fault.message}")
        for device in devices
        for fault in device.faults
        if fault.code == DISABLED_CODE and device.parent not in disabled_ids
    )
    result.problems += dict.fromkeys(warnings)
    result.problems += [
        Problem("disabled-no-match", f"accel_disabled_devices lists {name}, which this node does not have")
        for name in settings.disabled_devices
        if not any(has_name(device, name) for device in devices)
    ]


def _names_only_disabled_devices(problem: Problem, devices: Sequence[Device]) -> bool:
    names = set(NAME_PATTERN.findall(problem.message))
    named = [device for device in devices if device.id in names] or [
        device for device in devices if device.pci in names
    ]
    return bool(named) and all(map(is_disabled, named))


def _build_fault(reason: str, time: float | None = None) -> Fault:
    return Fault(DISABLED_CODE, f"it is disabled ({reason})", recovery_action="none", time=time)
