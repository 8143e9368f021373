"""The health check of Intel Gaudi accelerators, from the `status` attribute of the habanalabs driver."""

from __future__ import annotations

from ..._backend.health import create_warning
from ..._model.device import Fault

USABLE_STATUSES = ("Operational", "In reset after device release")
"""From Gaudi 2, the driver resets a device each time that a process closes it."""


def evaluate_status(status: str | None) -> Fault | None:
    """Return the fault that `status` indicates, or None. An unknown status is a warning."""
    if status in USABLE_STATUSES:
        return None
    message = f"the driver reports the status {status!r}" if status else "the driver reports no status"
    if status in ("Disabled", "Needs reset"):
        return Fault("recovery-required", message, recovery_action="reset")
    if status == "In device creation":
        return Fault("device-uninitialized", message, recovery_action="none")
    # A workload that times out causes "In reset". If that reset fails, the status becomes "Disabled".
    return create_warning("device-resetting" if status == "In reset" else "health-unreadable", message)
