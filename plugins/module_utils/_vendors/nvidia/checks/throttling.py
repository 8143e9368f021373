"""Checks the reasons for reduced clocks. A workload can heat a GPU, so these are only warnings.

Idle and the power cap are normal. `hw_slowdown` alone is ignored, because a change of clocks can set it too.
"""

from __future__ import annotations

from collections.abc import Iterator

from ...._backend.health import create_warning
from ...._model.device import Fault
from .values import Values, find_flagged_faults

THERMAL_FAULT = create_warning("thermal-slowdown", "its clocks are reduced because it is too hot", "inspect")
FAULTS_BY_REASON = {
    "hw_thermal_slowdown": THERMAL_FAULT,
    "sw_thermal_slowdown": THERMAL_FAULT,
    "hw_power_brake_slowdown": create_warning(
        "power-brake", "its clocks are reduced by the server's power brake", "inspect"
    ),
}
FIELD_KINDS = ("event", "throttle")
"""The second is in the names of drivers before 535."""
FAULTS_BY_FIELD = {
    f"clocks_{kind}_reasons.{reason}": fault for kind in FIELD_KINDS for reason, fault in FAULTS_BY_REASON.items()
}
CODES = frozenset(fault.code for fault in FAULTS_BY_REASON.values())


def find_faults(values: Values) -> Iterator[Fault]:
    return find_flagged_faults(values, FAULTS_BY_FIELD)
