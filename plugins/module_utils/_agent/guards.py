"""Finds the changes of the agent's settings that must wait until pods have released their devices."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import Any, Literal, TypedDict

from .._allocation.conflicts import Conflict, find_conflicts
from .._backend.sharing import SharingPlan
from .._errors import AccelError
from .._host import Host
from .._kubelet.kubelet import Kubelet
from .._model.device import Device
from .._model.scan_result import ScanResult
from .._registry.sharing import SHARING_BACKENDS
from .._scan.options import parse_scan_settings
from .._scan.scan import scan_host
from .files import CONFIG, read_status

NAMING_SETTINGS = ("vendors", "custom", "mig_strategy", "mixed_insertion", "resource_names", "sharing")
"""The settings on which the devices' resource names and ids depend."""


class BlockedChange(TypedDict):
    """An entry of an upgrade's plan."""

    part: Literal["agent"]
    change: str
    vendors: list[str]
    reload: bool
    exclusive: bool


def plan_sharing_daemons(host: Host, devices: Sequence[Device]) -> dict[str, SharingPlan]:
    """Plan the daemons that `devices` need, by vendor. Without any `devices`, plan their removal."""
    return {vendor: backend.plan_daemons(host, devices) for vendor, backend in SHARING_BACKENDS.items()}


def reject_allocated_devices(host: Host, settings: dict[str, Any], scan_result: ScanResult) -> None:
    """Raise AccelError if `settings` would advertise an allocated device under another name."""
    if conflicts := _find_blocking_allocations(host, settings, scan_result):
        pods = ", ".join(sorted({conflict.allocation.pod for conflict in conflicts}))
        raise AccelError(
            f"pods {pods} hold devices that these settings would advertise again under other names "
            f"(such as {conflicts[0].allocation.device}). End those pods, or run upgrade.yml, which drains the node."
        )


def list_blocked_changes(host: Host, settings: dict[str, Any]) -> list[BlockedChange]:
    """Return the changes that applying `settings` needs, and that are rejected while the devices are in use."""
    scan_result = scan_host(host, parse_scan_settings(settings))
    conflicts = _find_blocking_allocations(host, settings, scan_result)
    changes = [
        _build_change(vendor, f"advertise the {vendor} devices under new names", exclusive=False)
        for vendor in sorted({conflict.device.backend_name for conflict in conflicts})
    ]
    for vendor, plan in plan_sharing_daemons(host, scan_result.devices).items():
        try:
            plan.require_idle_devices()
        except AccelError:
            changes.append(_build_change(vendor, plan.description, exclusive=True))
    return changes


def _build_change(vendor: str, description: str, *, exclusive: bool) -> BlockedChange:
    return {"part": "agent", "change": description, "vendors": [vendor], "reload": False, "exclusive": exclusive}


def _find_blocking_allocations(host: Host, settings: dict[str, Any], scan_result: ScanResult) -> list[Conflict]:
    status, devices = read_status(host), scan_result.devices
    is_withholding = any(problem["code"] == "device-held" for problem in status.get("problems", []))
    if not is_withholding and has_same_names(host, settings):
        return []
    allocations = Kubelet(host).list_allocations()
    # An id that the agent has never advertised is another plugin's, and could refer to any device of the resource.
    known_ids = {device["id"] for device in status.get("devices", [])} | {device.id for device in devices}
    third_party = [
        Conflict(device, allocation)
        for allocation in allocations
        for device in devices
        if allocation.device_id not in known_ids and allocation.resource in (device.resource, device.native_resource)
    ]
    return find_conflicts(host, allocations, devices) + third_party


def has_same_names(host: Host, settings: dict[str, Any]) -> bool:
    with contextlib.suppress(AccelError, LookupError, TypeError):
        stored = CONFIG.read(host)["settings"]
        # An omitted list is None, and means the same as an empty one.
        return all((stored[name] or None) == (settings[name] or None) for name in NAMING_SETTINGS)
    return False
