"""Checks row remapping, page retirement, and the repair of memory channels and TPCs."""

from __future__ import annotations

from collections.abc import Iterator

from ...._backend.health import create_warning
from ...._model.device import Fault
from .values import Values, find_flagged_faults

FAULTS_BY_FIELD = {
    "remapped_rows.failure": Fault("row-remap-failed", "a memory row could not be remapped"),
    "remapped_rows.pending": create_warning(
        "row-remap-pending", "a memory row will be remapped at the next reset", "reset"
    ),
    "retired_pages.pending": create_warning(
        "page-retirement-pending", "a memory page will be retired at the next driver reload", "reset"
    ),
    "channel_repair_pending": create_warning(
        "repair-pending", "a memory channel will be repaired at the next reset", "reset"
    ),
    "tpc_repair_pending": create_warning("repair-pending", "a TPC will be repaired at the next reset", "reset"),
    "unrepairable_memory": create_warning("memory-unrepairable", "it has memory that cannot be repaired", "inspect"),
}


def find_faults(values: Values) -> Iterator[Fault]:
    return find_flagged_faults(values, FAULTS_BY_FIELD)
