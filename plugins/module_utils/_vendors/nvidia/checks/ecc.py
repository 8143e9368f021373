"""Checks the uncorrectable ECC errors since the last reset, and the lifetime threshold of SRAM errors."""

from __future__ import annotations

from collections.abc import Iterator

from ...._backend.health import create_warning
from ...._model.device import Fault
from .recovery import RECOVERY_ACTION, RESET_REQUIRED, classify_action
from .values import TRUE_VALUES, Values

ECC_FIELDS = tuple(f"ecc.errors.uncorrected.volatile.{part}" for part in ("total", "dram", "sram"))
SRAM_THRESHOLD = "ecc.errors.uncorrected.aggregate.sram.thresholdExceeded"


def find_faults(values: Values) -> Iterator[Fault]:
    total, dram, sram = (int(value) if (value := values.get(field, "")).isdecimal() else 0 for field in ECC_FIELDS)
    if error_count := max(total, dram + sram):
        message = f"uncorrectable ECC errors since the last reset: {error_count}"
        action = values.get(RECOVERY_ACTION, "")
        # A contained error raises the counter too, and terminates only the process that read the memory.
        if action == "None" or "IMEX" in action or values.get(RESET_REQUIRED) == "No":
            yield create_warning("ecc-contained", f"{message}; the driver asks for no reset")
        else:
            yield Fault("ecc-uncorrectable", message, recovery_action=classify_action(action))
    if values.get(SRAM_THRESHOLD) in TRUE_VALUES:
        yield create_warning("ecc-threshold", "its SRAM error count exceeds NVIDIA's threshold", "inspect")
