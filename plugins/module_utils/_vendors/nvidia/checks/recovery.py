"""Checks the recovery action that the driver requests. Before driver 570, two flags report it."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ...._backend.health import create_warning
from ...._model.device import Fault, RecoveryAction
from .values import TRUE_VALUES, Values

RECOVERY_ACTION = "gpu_recovery_action"
RESET_REQUIRED = "reset_status.reset_required"
DRAIN_RECOMMENDED = "reset_status.drain_and_reset_recommended"
ACTIONS_BY_FLAG = {RESET_REQUIRED: "Reset", DRAIN_RECOMMENDED: "Drain and Reset"}
DISRUPTIVE_ACTION = re.compile(r"reset|reboot|drain|FLR", re.IGNORECASE)
REBOOT_ACTION = re.compile(r"reboot|bus reset", re.IGNORECASE)


def find_faults(values: Values) -> Iterator[Fault]:
    reported = values.get(RECOVERY_ACTION, "None")
    flagged = (action for field, action in ACTIONS_BY_FLAG.items() if values.get(field) in TRUE_VALUES)
    if action := next(filter(DISRUPTIVE_ACTION.search, (reported, *flagged)), None):
        yield Fault("recovery-required", f"the driver asks for recovery: {action}", "error", classify_action(action))
    elif reported != "None":
        yield create_warning("recovery-advised", f"its recovery action is {reported}", "inspect")


def classify_action(action: str) -> RecoveryAction:
    """Map nvidia-smi's `action` for a faulty GPU. Drivers before 570 report none, and need a reset."""
    if REBOOT_ACTION.search(action):
        return "reboot"
    return "inspect" if action == "Drain P2P" else "reset"
