"""Decides what one card needs next, from its faults and from what has been tried."""

from __future__ import annotations

from typing import Literal, NamedTuple

from .._problems.faults import FAULT_CODES, HARDWARE_FAILURE_CODES
from .._scan.device_record import LOCKOUT_CODE
from .._scan.history import LOCKOUT_FAILURE_COUNT, FaultHistory
from .cards import Card, NodeState

REPLACEMENT_CODES = ("row-remap-failed", "ecc-threshold", "replacement-advised")
"""The faults that are a vendor's criterion for replacing a card."""


class Remedy(NamedTuple):
    action: Literal["disable", "reset", "reboot", "inspect"]
    reason: str


def choose_remedy(card: Card, state: NodeState, recurrence_window: float) -> Remedy | None:
    """Return None if `card` is not faulty. `inspect` means that no action remains to be tried."""
    attempt, errors = card.attempt, card.errors
    if reason := _find_reason_to_disable(card, recurrence_window):
        return Remedy("disable", reason)
    if attempt and attempt.test_status == "failed":
        return Remedy("inspect", f"it failed the burn-in: {attempt.test_message}")
    if not errors and (not attempt or state.scan_result.is_complete):
        return None
    fault = errors[0].message if errors else "the device scan is incomplete"
    if state.was_rebooted:
        return Remedy("inspect", f"it is faulty after a reboot: {fault}")
    if attempt and attempt.was_reset:
        return Remedy("reboot", describe_failed_reset(card))
    actions = {error.recovery_action for error in errors}
    action: Literal["reboot", "reset", "inspect"] = (
        "reboot" if "reboot" in actions else "reset" if "reset" in actions else "inspect"
    )
    return Remedy(action, fault)


def describe_failed_reset(card: Card) -> str:
    if card.attempt and card.attempt.reset_error:
        return f"its reset failed: {card.attempt.reset_error}"
    return f"it is faulty after a reset: {card.errors[0].message if card.errors else 'the device scan is incomplete'}"


def has_common_cause(state: NodeState, cards: list[Card]) -> bool:
    """Return whether the faults of `cards` are probably the node's, so that disabling the cards would only hide it."""
    has_node_fault = any(error.code not in FAULT_CODES for card in cards for error in card.errors)
    return has_node_fault or not state.scan_result.is_complete or len(cards) == len(state.cards) > 1


def _find_reason_to_disable(card: Card, recurrence_window: float) -> str | None:
    was_faulty = card.errors or (card.attempt and card.attempt.fault)
    for fault in card.faults if was_faulty else ():
        if fault.code in REPLACEMENT_CODES:
            return f"it meets the vendor's criterion for replacement: {fault.message}"
    for error in card.errors:
        if error.code == LOCKOUT_CODE:
            return f"it has failed {LOCKOUT_FAILURE_COUNT} times in a week"
        if error.code in HARDWARE_FAILURE_CODES and error.recovery_action == "inspect":
            return f"no reset or reboot clears its fault: {error.message}"
    if card.errors and _has_failed_again(card.history, recurrence_window):
        return f"it has failed again within {recurrence_window / 3600:g} hours: {card.errors[0].message}"
    return None


def _has_failed_again(history: FaultHistory, window: float) -> bool:
    times = history.failure_times
    is_failing = any(entry.is_hardware_failure for entry in history.active_entries)
    return is_failing and len(times) > 1 and abs(times[-1] - times[-2]) < window
