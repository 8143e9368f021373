"""The health checks of Cambricon MLUs, from `cnmon info`.

cnmon's values for faults are undocumented, so any value other than the healthy one counts.
"""

from __future__ import annotations

from collections.abc import Mapping

from ..._backend.health import FieldRule, add_faults, create_warning, evaluate_fields
from ..._backend.scan_context import ScanContext
from ..._model.device import Device, Fault

RULES = {
    "Health State/Device": FieldRule("Good", "health-failed"),
    "Health State/Driver": FieldRule("Running", "driver-not-running"),
    "Retired Pages/is Failed": FieldRule("No", "page-retirement-failed"),
    "Row-Remapping/Failed Rows": FieldRule("0", "row-remap-failed"),
    "Retired Pages/is Pending": FieldRule("No", "page-retirement-pending", "warning", "reset"),
    "Row-Remapping/Pending Rows": FieldRule("0", "row-remap-pending", "warning", "reset"),
}


def find_faults(block: dict[str, str]) -> tuple[Fault, ...]:
    """Evaluate one card's `block` of fields. Releases of cnmon before 5 report no health."""
    faults = evaluate_fields("cnmon", block, RULES)
    if block.get("Compute Mode", "").lower() == "prohibited":
        faults += (Fault("compute-prohibited", f"cnmon reports Compute Mode: {block['Compute Mode']}"),)
    return faults


def check_device(context: ScanContext, device: Device, results: Mapping[str, tuple[Fault, ...] | None]) -> None:
    """Add the faults of `device`. `results` is by PCI address, with None for a card that cnmon lists twice."""
    faults = results.get(device.pci or "", (Fault("device-unlisted", "cnmon does not list it"),))
    if faults is None:
        faults = (create_warning("health-unreadable", "cnmon lists it twice, so its health is unknown"),)
    add_faults(context, [device], faults, f"cambricon {device.pci}")
