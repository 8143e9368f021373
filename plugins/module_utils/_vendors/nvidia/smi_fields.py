"""The `--query-gpu` fields of each driver branch. nvidia-smi rejects the entire query for one unknown field."""

from __future__ import annotations

from typing import NamedTuple

from .checks.ecc import ECC_FIELDS, SRAM_THRESHOLD
from .checks.recovery import DRAIN_RECOMMENDED, RECOVERY_ACTION, RESET_REQUIRED
from .checks.throttling import FAULTS_BY_REASON

LATEST_BRANCH = 10_000
REMAPPED_ROWS = ("remapped_rows.failure", "remapped_rows.pending")
FABRIC_HEALTH_BRANCH = 570
"""The first branch whose XML report has the fabric's health."""


class Field(NamedTuple):
    healthy_pattern: str
    """A regular expression for its values on a healthy GPU, besides N/A."""
    first_branch: int = 0
    last_branch: int = LATEST_BRANCH


HEALTH_FIELDS = {
    "pstate": Field(r"P\d+"),  # the first to show `GPU requires reset`
    **dict.fromkeys(ECC_FIELDS, Field("0")),
    "retired_pages.pending": Field("No"),
    RESET_REQUIRED: Field("No", 535, 569),
    DRAIN_RECOMMENDED: Field("No", 535, 569),
    RECOVERY_ACTION: Field("None", 570),
    **dict.fromkeys(REMAPPED_ROWS, Field("No|0", 570)),
    SRAM_THRESHOLD: Field(r"No|\[Unknown Error\]", 570),
    "fabric.health.bandwidth": Field("Full", 580),
    "fabric.health.route_recovery_in_progress": Field("False", 580),
    "fabric.health.route_unhealthy": Field("False", 580),
    "fabric.health.access_timeout_recovery": Field("False", 580),
    "fabric.health.incorrect_configuration": Field("None", 580),
    "fabric.state": Field("Completed", 525),
    "fabric.status": Field("Success", 525),
    "fabric.health.summary": Field("Healthy", 580),
    # The XML adds nothing to these, so any value is accepted.
    **{f"clocks_throttle_reasons.{reason}": Field(".*", last_branch=534) for reason in FAULTS_BY_REASON},
    **{f"clocks_event_reasons.{reason}": Field(".*", 535) for reason in FAULTS_BY_REASON},
}
NON_ERROR_PATTERN = r"[^\[].*"
FACT_FIELDS = {
    **dict.fromkeys(("uuid", "name", "driver_version"), Field(NON_ERROR_PATTERN)),
    "serial": Field(".*"),
    "memory.total": Field(r"\d+ MiB"),
    "mig.mode.current": Field("Disabled"),
    "compute_cap": Field(NON_ERROR_PATTERN, 510),
    "fabric.clusterUuid": Field(NON_ERROR_PATTERN, 580),
    "fabric.cliqueId": Field(NON_ERROR_PATTERN, 580),
}


def get_branch(driver_version: str | None) -> int:
    major = (driver_version or "").partition(".")[0]
    return int(major) if major.isdecimal() else LATEST_BRANCH


def select_fields(fields: dict[str, Field], branch: int) -> list[str]:
    return [name for name, field in fields.items() if field.first_branch <= branch <= field.last_branch]
