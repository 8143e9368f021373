"""Maps the option `operation` of the module _repair to a function. Each but `finish` returns the next plan."""

from __future__ import annotations

import fcntl
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from .._errors import AccelError
from .._host import Host
from .._maintenance.device_release import restore_services
from .._paths import AGENT_CONFIG_PATH, REPAIR_RECORD
from .._wait import poll_while
from . import actions
from .cards import NodeState, read_node_state
from .plan import RepairOptions, plan_disabling, plan_repair
from .record import Attempt, RepairRecord
from .rules import describe_failed_reset

Result = dict[str, Any]
READY_POLL_INTERVAL = 2


@dataclass(frozen=True)
class RepairRequest:
    options: RepairOptions
    wait_timeout: float
    is_resumed: bool
    approved_plan: Mapping[str, Any]
    """The result whose preconditions the cluster has checked, and whose pods it has evicted."""
    precondition_errors: list[str]
    test_results: list[Mapping[str, Any]]

    @classmethod
    def from_params(cls, params: Mapping[str, Any]) -> RepairRequest:
        return cls(
            RepairOptions.from_params(params),
            params["wait_timeout"],
            params["resume"],
            params["approved_plan"],
            params["precondition_errors"],
            params["test_results"],
        )


def get_plan(host: Host, request: RepairRequest) -> Result:
    """Return the plan. A record is stale unless the repair is resumed: the Node has been returned to service since."""
    if request.is_resumed:
        return _plan_next_action(host, request)
    state = read_node_state(host, request.options.settings, ignore_record=True)
    return plan_repair(host, state, request.options).to_dict()


def _plan_next_action(host: Host, request: RepairRequest) -> Result:
    """Wait for the cards to initialize, as they must after a reset or a boot, and return the plan."""
    options = request.options
    state = poll_while(
        lambda: read_node_state(host, options.settings),
        request.wait_timeout,
        READY_POLL_INTERVAL,
        condition=_may_be_initializing,
    )
    return plan_repair(host, state, options).to_dict()


def begin_repair(host: Host, request: RepairRequest) -> Result:
    if not request.is_resumed:
        host.path(REPAIR_RECORD.path).unlink(missing_ok=True)
    return get_plan(host, request)


def apply_plan(host: Host, request: RepairRequest) -> Result:
    """Apply the current plan, unless it exceeds the approved one. For a reboot, only record that it is due."""
    state = read_node_state(host, request.options.settings)
    plan = plan_repair(host, state, request.options)
    if not _is_approved(result := plan.to_dict(), request.approved_plan):
        return {**result, "is_applied": False}
    actions.disable_cards(host, state, plan.cards_to_disable)
    if plan.action == "reboot":
        actions.record_reboot(host, state, plan.cards)
        return {**result, "is_applied": True, "changed": True}
    if plan.action == "reset":
        actions.reset_cards(host, state, plan, request.options)
    return {**_plan_next_action(host, request), "is_applied": True, "changed": True}


def handle_refusal(host: Host, request: RepairRequest) -> Result:
    """Disable the cards whose reset was of no use if the reboot is refused. Any other refusal is an error."""
    state, refusal = read_node_state(host, request.options.settings), " ".join(request.precondition_errors)
    plan = plan_repair(host, state, request.options)
    if plan.action != "reboot" or not all(card.attempt and card.attempt.was_reset for card, _reason in plan.cards):
        raise AccelError(refusal)
    cards = [(card, f"a reboot was refused, and {describe_failed_reset(card)}") for card, _reason in plan.cards]
    if error := plan_disabling(host, state, cards).error:
        raise AccelError(f"{refusal} {error}")
    actions.disable_cards(host, state, cards)
    warnings = [f"The node is not rebooted. {refusal}"]
    return {**_plan_next_action(host, request), "changed": True, "warnings": warnings}


def record_test(host: Host, request: RepairRequest) -> Result:
    state = read_node_state(host, request.options.settings)
    results = {result["id"]: result for result in request.test_results}
    for card in state.cards:
        if card.attempt and card.identity.id in request.approved_plan["device_ids"]:
            result = results.get(card.identity.id, {"status": "untested", "reason": "the burn-in has no result for it"})
            card.attempt.test_status, card.attempt.test_message = result["status"], result["reason"]
    state.record.write(host)
    return {**plan_repair(host, state, request.options).to_dict(), "changed": True}


def finish_repair(host: Host, _request: RepairRequest) -> Result:
    """Start what an interrupted run left stopped, remove the record, and return the outcome for each card."""
    attempts, warnings = RepairRecord.read(host).attempts, restore_services(host)["warnings"]
    RepairRecord().write(host)
    warnings += [
        f"{attempt.identity} stays disabled, because {attempt.disabled_reason.rstrip('.')}. "
        "`accel-agent enable` on its node returns it to service."
        for attempt in attempts
        if attempt.disabled_reason
    ]
    return {"changed": bool(attempts), "outcomes": list(map(_describe_outcome, attempts)), "warnings": warnings}


OPERATIONS: dict[str, Callable[[Host, RepairRequest], Result]] = {
    "plan": get_plan,
    "begin": begin_repair,
    "apply": apply_plan,
    "handle_refusal": handle_refusal,
    "record_test": record_test,
    "finish": finish_repair,
}


def run_operation(host: Host, name: str, request: RepairRequest, *, check_mode: bool) -> Result:
    if check_mode or name == "plan":
        return get_plan(host, request)
    # The module of a killed run may still be resetting a card. The agent's commands lock its state directory.
    directory = host.path(AGENT_CONFIG_PATH).parent
    descriptor = os.open(directory if directory.is_dir() else directory.parent, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        return OPERATIONS[name](host, request)
    finally:
        os.close(descriptor)


def _may_be_initializing(state: NodeState) -> bool:
    has_acted = state.was_rebooted or any(attempt.was_reset for attempt in state.record.attempts)
    actions_by_card = [{error.recovery_action for error in card.errors} for card in state.cards]
    return has_acted and (not state.scan_result.is_complete or {"inspect"} in actions_by_card)


def _is_approved(plan: Mapping[str, Any], approved_plan: Mapping[str, Any]) -> bool:
    """A card may have failed since the approval, or a pod may have got a linked card just before the cordon."""
    are_pods_evicted = plan["action"] == "reboot" or _list_pods(plan) <= _list_pods(approved_plan)
    return plan["action"] == approved_plan["action"] and are_pods_evicted


def _list_pods(plan: Mapping[str, Any]) -> set[str]:
    return {pod for change in plan["changes"] for pod in change["pods"]}


def _describe_outcome(attempt: Attempt) -> str:
    subject = f"{attempt.identity} ({attempt.fault or 'reset with a linked card'})"
    if attempt.disabled_reason:
        return f"{subject} is disabled: {attempt.disabled_reason}"
    if attempt.test_status == "passed":
        return f"{subject} is healthy, and passed the burn-in"
    return f"{subject} is healthy, but untested: {attempt.test_message or 'the burn-in did not run'}"
