"""Checks for the NVML errors that nvidia-smi prints in place of a value."""

from __future__ import annotations

from collections.abc import Iterator

from ...._backend.health import create_warning
from ...._model.device import Fault, RecoveryAction
from .values import Values

FATAL_ERRORS: dict[str, tuple[str, RecoveryAction]] = {
    "GPU is lost": ("device-lost", "reboot"),
    "GPU requires reset": ("recovery-required", "reset"),
}
READ_ERRORS = ("Unknown Error", "System is not in ready state")
"""Healthy GPUs print these too for some fields, so they count only in `BASIC_FIELDS`."""
BASIC_FIELDS = ("memory.total", "pstate")
ERROR_KEY = "error"
"""The key for an NVML error that applies to the whole GPU."""


def find_faults(values: Values) -> Iterator[Fault]:
    if error := values.get(ERROR_KEY) or next((value for value in values.values() if value in FATAL_ERRORS), None):
        code, recovery_action = FATAL_ERRORS.get(error, ("health-unreadable", "inspect"))
        yield Fault(code, f"nvidia-smi says: {error}", recovery_action=recovery_action)
    for field in BASIC_FIELDS:
        if values.get(field) in READ_ERRORS:
            yield create_warning("health-unreadable", f"nvidia-smi cannot read {field}: {values[field]}", "inspect")
