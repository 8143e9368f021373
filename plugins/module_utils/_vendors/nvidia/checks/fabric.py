"""Checks the NVLink fabric: behind an NVSwitch, CUDA fails until the fabric manager has registered the GPU."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...._backend.health import create_warning
from ...._backend.scan_context import ScanContext
from ...._model.device import Device, Fault
from .values import TRUE_VALUES, Values

FABRIC_MANAGER_PROCESS = "nv-fabricmanager"[:15]  # the kernel truncates process names
RECOVERY_MESSAGES = {
    "fabric.health.route_recovery_in_progress": "its NVLink fabric is recovering a route",
    "fabric.health.access_timeout_recovery": "its NVLink fabric is recovering from an access timeout",
}


def find_faults(values: Values) -> Iterator[Fault]:
    status = values.get("fabric.status", "Success")
    if values.get("fabric.state") == "Completed" and status != "Success":
        yield Fault("fabric-unhealthy", f"it could not join its NVLink fabric: {status}")
    # Driver 570 has the route flag and no summary.
    elif values.get("fabric.health.summary") == "Unhealthy" or values.get("fabric.health.route_unhealthy") == "True":
        yield Fault("fabric-unhealthy", "its NVLink fabric is unhealthy")
    for field, message in RECOVERY_MESSAGES.items():
        if values.get(field) in TRUE_VALUES:
            yield create_warning("fabric-degraded", message)
    if values.get("fabric.health.bandwidth") == "Degraded" or "Limited" in values.get("fabric.health.summary", ""):
        yield create_warning("fabric-degraded", "its NVLink fabric has reduced bandwidth", "inspect")
    if (configuration := values.get("fabric.health.incorrect_configuration", "None")) != "None":
        yield create_warning("fabric-degraded", f"its NVLink fabric is misconfigured: {configuration}", "inspect")


def check_registration(context: ScanContext, devices: Sequence[Device]) -> None:
    """Mark the `devices` that the fabric manager has not registered."""
    unregistered = [device for device in devices if device.details.get("fabric") in ("Not Started", "In Progress")]
    for device in unregistered:
        device.mark_unhealthy(f"its NVLink fabric state is {device.details['fabric']}", "fabric-not-ready")
    if unregistered:
        context.report_problem("fabric-not-ready", f"{len(unregistered)} GPUs have not joined their NVSwitch fabric")
    # Boards from before Hopper report no fabric state.
    is_unreported = context.driver_details["nvswitches"] and not any(device.details.get("fabric") for device in devices)
    if is_unreported and not context.host.find_process({FABRIC_MANAGER_PROCESS}):
        context.report_problem("fabric-not-ready", "the node has NVSwitches, and the fabric manager is not running")
