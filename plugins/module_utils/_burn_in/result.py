"""The result of a burn-in for one card, as the modules return it and `accel_result` publishes it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Literal, TypedDict

from .._backend.burn_in import Card
from .._problems.problem import Problem

Status = Literal["passed", "failed", "untested"]
UntestedCause = Literal["no-test", "incomplete", "busy", "unhealthy", "disabled", "absent", "check-mode"]


class OutcomeDict(TypedDict):
    test: str
    status: str
    message: str | None


class DeviceResult(TypedDict):
    id: str
    pci: str | None
    serial: str | None
    model: str
    status: Status
    cause: UntestedCause | None
    reason: str | None
    tests: list[OutcomeDict]
    measurements: dict[str, float]
    lagging: list[str]
    """The keys of the measurements that are too far below those of the card's siblings."""
    counters: dict[str, int]
    """By how much each error counter increased."""


def build_untested_result(card: Card, cause: UntestedCause, reason: str) -> DeviceResult:
    return _build_result(card, "untested", cause, reason)


def build_tested_result(card: Card) -> DeviceResult:
    """Pass `card` only if a test has passed, and none has failed or stayed incomplete."""

    def describe_outcomes(status: str) -> str:
        return "; ".join(f"{item.test}: {item.message}" for item in card.outcomes if item.status == status)

    if failures := describe_outcomes("failed"):
        return _build_result(card, "failed", None, failures)
    if interruptions := describe_outcomes("incomplete"):
        return build_untested_result(card, "incomplete", interruptions)
    if describe_outcomes("passed"):
        return _build_result(card, "passed", None, None)
    no_test = f"there is no test for it; set accel_burn_in_commands.{card.device.backend_name}"
    return build_untested_result(card, "no-test", describe_outcomes("skipped") or no_test)


def _build_result(card: Card, status: Status, cause: UntestedCause | None, reason: str | None) -> DeviceResult:
    return {
        "id": card.device.id,
        "pci": card.device.pci,
        "serial": card.device.serial,
        "model": card.configuration,
        "status": status,
        "cause": cause,
        "reason": reason,
        "tests": [{"test": item.test, "status": item.status, "message": item.message} for item in card.outcomes],
        "measurements": {name: round(value, 1) for name, value in card.measurements.items()},
        "lagging": card.lagging_metrics,
        "counters": card.counter_increases,
    }


def format_device_name(result: DeviceResult) -> str:
    return f"{result['id']} at {result['pci']}" if result["pci"] not in (None, result["id"]) else result["id"]


def find_problems(results: Sequence[DeviceResult]) -> Iterator[Problem]:
    """Yield one problem for the failed cards, one for the unknown names, and one for the untested cards."""
    descriptions: dict[str, dict[str | None, list[str]]] = {}
    for result in results:
        if result["status"] != "passed" and result["cause"] != "check-mode":
            code = "burn-in-no-match" if result["cause"] == "absent" else f"burn-in-{result['status']}"
            descriptions.setdefault(code, {}).setdefault(result["reason"], []).append(format_device_name(result))
    for code, names_by_reason in descriptions.items():
        yield Problem(code, ". ".join(f"{', '.join(names)}: {reason}" for reason, names in names_by_reason.items()))


def get_node_verdict(results: Sequence[DeviceResult], *, is_whole_node: bool, accept_untested: bool) -> Status:
    """Return `passed` if every card that pods can get has passed, or has no test and `accept_untested` is set."""
    if any(result["status"] == "failed" for result in results):
        return "failed"
    enabled_results = [result for result in results if result["cause"] != "disabled"]
    accepted_causes = (None, "no-test") if accept_untested else (None,)
    is_accepted = enabled_results and all(result["cause"] in accepted_causes for result in enabled_results)
    return "passed" if is_accepted and is_whole_node else "untested"
