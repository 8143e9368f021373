"""Helpers for the health checks of all vendors."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from .._model.device import Device, Fault, RecoveryAction
from .scan_context import ScanContext

UNKNOWN_VALUES = ("", "N/A")


class FieldRule(NamedTuple):
    """The fault that any value of a tool's field other than `healthy_value` indicates."""

    healthy_value: str
    code: str
    severity: Literal["warning", "error"] = "error"
    recovery_action: RecoveryAction = "inspect"


def create_warning(code: str, message: str, recovery_action: RecoveryAction = "none") -> Fault:
    return Fault(code, message, "warning", recovery_action)


def evaluate_fields(tool: str, block: Mapping[str, str], rules: Mapping[str, FieldRule]) -> tuple[Fault, ...]:
    """Return a fault for each field of `block`, the output of `tool`, that violates its entry in `rules`."""
    return tuple(
        Fault(rule.code, f"{tool} reports {field}: {block[field]}", rule.severity, rule.recovery_action)
        for field, rule in rules.items()
        if block.get(field, "") not in (rule.healthy_value, *UNKNOWN_VALUES)
    )


def add_faults(
    context: ScanContext,
    devices: Sequence[Device],
    faults: Iterable[Fault],
    card_name: str,
    warning_code: str = "device-warning",
) -> None:
    """Add `faults` to the `devices` of one card, and report each warning once. The scan reports the errors later."""
    for fault in faults:
        for device in devices:
            device.add_fault(fault)
        if fault.severity == "warning":
            context.report_problem(warning_code, f"{card_name}: {fault.message}")
