"""Predicts which problems of a scan would still fail the node's verification after its pending changes."""

from __future__ import annotations

from collections.abc import Sequence

from .._problems.problem import CATALOG, ProblemDict
from .._problems.runtimes import BROKEN_HANDLER_CODES
from .._registry.spec import VENDOR_SPECS
from .requests import Verification
from .upgrade_plan import PendingChange

ALWAYS_REPAIRED_CODES = {"driver-not-bound", "control-node-missing", "metrics-unavailable"}.union(
    *(spec.agent_problem_codes for spec in VENDOR_SPECS.values())
)
"""The roles of site.yml repair these, and every upgrade runs those roles."""
LAYOUT_CODES = {code for spec in VENDOR_SPECS.values() for code in spec.layout_problem_codes}
SYMPTOM_CODES = {"device-unhealthy", "device-unaccounted", "count-mismatch", "custom-path-missing"}
"""A faulty driver, partition layout or sharing daemon also causes these."""
REBOOT_REPAIRED_CODES = {"driver-version-mismatch", "tool-timeout", "tool-failed", "tool-garbled", "read-timeout"}
"""A faulty card can block its driver and the vendor's tool."""


def find_persistent_problems(verification: Verification, changes: Sequence[PendingChange]) -> list[ProblemDict]:
    parts = {change.part for change in changes}
    error_codes = {problem["code"] for problem in verification.problems if problem["severity"] == "error"}
    repaired_codes = error_codes & ALWAYS_REPAIRED_CODES
    if "driver" in parts:
        repaired_codes |= {code for code in error_codes if CATALOG[code].stage == "driver"}
    if "partition" in parts:
        repaired_codes |= error_codes & LAYOUT_CODES
    if "repair" in parts:
        repaired_codes |= {*SYMPTOM_CODES, "count-dropped"}
        repaired_codes |= REBOOT_REPAIRED_CODES if any(change.requires_reboot for change in changes) else set()
    if repaired_codes - {"metrics-unavailable"}:
        repaired_codes |= SYMPTOM_CODES
    if "partition" in parts:
        repaired_codes.add("count-mismatch")  # accel_expect counts the partitions of the new layout
    if verification.configures_runtime and not verification.allows_device_variable:
        repaired_codes.add("default-runtime-open")
    persistent_codes = error_codes - repaired_codes
    if not verification.configures_runtime:
        persistent_codes.update(BROKEN_HANDLER_CODES)
    persistent_codes -= verification.accepted_codes
    return [problem for problem in verification.problems if problem["code"] in persistent_codes]
