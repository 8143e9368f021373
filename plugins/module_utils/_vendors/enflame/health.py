"""The health checks of Enflame GCUs, from `efsmi -q` and sysfs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..._backend.health import FieldRule, add_faults, evaluate_fields
from ..._backend.scan_context import ScanContext
from ..._model.device import Device, Fault, get_common_value

RULES = {
    "RMA Info/Flags": FieldRule("False", "replacement-advised", "warning"),
    "RMA Info/Total DBE": FieldRule("0", "ecc-uncorrectable", "warning"),
    "Power Cable/Status": FieldRule("Normal", "power-cable", "warning"),
}
"""Enflame's manual calls the RMA flag a hint, so other values are only warnings."""


class Health(NamedTuple):
    is_healthy: bool | None = None
    """None if efsmi does not report it."""
    warnings: tuple[Fault, ...] = ()


def evaluate_health(block: dict[str, str]) -> Health:
    """Evaluate one card's `block` of fields."""
    is_healthy = {"True": True, "False": False}.get(block.get("Device Info/Health", ""))
    return Health(is_healthy, evaluate_fields("efsmi", block, RULES))


def check_devices(context: ScanContext, devices: Sequence[Device], results: Mapping[str, Health]) -> None:
    """Add the faults of `devices`. `results` is by PCI address, and empty if efsmi has failed."""
    for device in devices:
        # A device whose PCI address is unknown could be any of the cards.
        candidates = [result for address, result in results.items() if device.pci in (None, address)]
        function = context.find_function(device.pci)
        if function and context.host.read(f"{function.directory}/enable") == "0":
            device.mark_unhealthy("its PCI function is disabled", "pcie-disabled")
        elif results and not candidates:
            device.mark_unhealthy("efsmi does not list it", "device-unlisted")
        elif get_common_value(result.is_healthy for result in candidates) is False:
            device.mark_unhealthy("efsmi gives its health as False", "health-failed")
    has_unaddressed_devices = any(device.pci is None for device in devices)
    for address, result in results.items():
        card_devices = [device for device in devices if device.pci == address]
        add_faults(context, card_devices, result.warnings, f"enflame {address}")
        if result.is_healthy is False and has_unaddressed_devices and not card_devices:
            context.report_problem("device-unhealthy", f"efsmi gives the health of {address} as False")


def check_vgcu(vgcu: Device, cards: Sequence[Device]) -> None:
    """Mark `vgcu` if any of `cards` is unhealthy, because no file tells which card a vGCU is on."""
    if card := next((card for card in cards if not card.healthy), None):
        vgcu.mark_unhealthy(f"card {card.id} is unhealthy, and may be its own", "parent-unhealthy", "none")
