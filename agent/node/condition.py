"""Derives the status, reason and message of the Node condition from the health report."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from ...plugins.module_utils._node_metadata.health_report import HealthReport
from ...plugins.module_utils._problems.problem import CATALOG
from .report import group_by_card, truncate_text

MAX_CONDITION_BYTES = 4096
MISSING_DEVICE_CODES = ("count-dropped", "count-mismatch", "device-unaccounted", "custom-path-missing")
"""Problems which mean that a device is missing, even if the report lists none as unhealthy."""


class Condition(NamedTuple):
    status: str
    reason: str
    message: str

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Condition:
        return cls(stored.get("status", ""), stored.get("reason", ""), stored.get("message", ""))


STALLED_CONDITION = Condition("Unknown", "AgentStalled", "accel-agent has stalled. See its log on the node.")


def build_condition(report: HealthReport) -> Condition:
    cards = group_by_card(report).values()
    problems = [problem for problem in report["problems"] if problem["severity"] == "error"]
    problem_codes = {problem["code"] for problem in problems}
    problem_texts = [f"{problem['code']}: {problem['message']}." for problem in problems]
    if "scan-failed" in problem_codes:
        return _create_condition("Unknown", "ScanFailed", ["No device is advertised.", *problem_texts])
    error_codes = {fault["code"] for card in cards for fault in card.list_faults("error")}
    error_codes |= problem_codes & set(MISSING_DEVICE_CODES)
    warnings = [f"Warning: {card.format_faults('warning')}" for card in cards if card.list_faults("warning")]
    healthy_count = sum(device["health"] == "healthy" for device in report["devices"])
    sentences = [
        f"{healthy_count} of {len(report['devices'])} devices are healthy.",
        *(card.format_faults("error") for card in cards if card.list_faults("error")),
        *problem_texts,
        *warnings,
    ]
    if error_codes:
        reason = "DevicesDisabled" if error_codes == {"device-disabled"} else "DevicesUnhealthy"
        return _create_condition("False", reason, sentences)
    if any(CATALOG[code].makes_scan_incomplete for code in problem_codes):
        return _create_condition("Unknown", "ScanIncomplete", sentences)
    return _create_condition("True", "DevicesDegraded" if warnings else "DevicesHealthy", sentences)


def build_stopped_condition(previous: Condition) -> Condition:
    if previous.reason == "AgentStopped":
        return previous
    last_report = [f"Its last report: {previous.message}"] if previous.status == "False" else []
    return _create_condition("Unknown", "AgentStopped", ["accel-agent is not running.", *last_report])


def _create_condition(status: str, reason: str, sentences: list[str]) -> Condition:
    return Condition(status, reason, truncate_text(" ".join(sentences), MAX_CONDITION_BYTES))
