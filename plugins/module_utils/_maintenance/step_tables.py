"""Maps the option `step` of the modules _upgrade_step and _uninstall_step to a request type and a method."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TypeVar

from .._kube.client import Client
from .._kube.nodes import NodeRequest, NodeResult, TimedNodeRequest, parse_node_request, run_for_nodes
from .._kube.polling import poll_nodes
from .fault_limit import apply_fault_limit
from .preflight import plan_maintenance
from .requests import (
    ChangeRequest,
    ClaimRequest,
    FinishRequest,
    ReloadRequest,
    RemovalRequest,
    RequestDict,
    StaleResourcesRequest,
    UninstallRequest,
)
from .results import PlanResult
from .semaphore import UpgradeSemaphore, list_blocking_errors
from .steps import MaintenanceSteps
from .uninstall_steps import UninstallSteps

RequestT = TypeVar("RequestT", bound=NodeRequest)
TimedRequestT = TypeVar("TimedRequestT", bound=TimedNodeRequest)
ResultT = TypeVar("ResultT", bound=NodeResult)
Results = Mapping[str, NodeResult]


@dataclass(frozen=True)
class StepCall:
    """One call of a step, with a request in `entries` for each Node."""

    client: Client
    run_id: str
    entries: Sequence[RequestDict]
    check_mode: bool = False

    @cached_property
    def maintenance(self) -> MaintenanceSteps:
        return MaintenanceSteps(self.client, self.run_id)

    @cached_property
    def uninstall(self) -> UninstallSteps:
        return UninstallSteps(self.client, self.run_id, check_mode=self.check_mode)

    def run_once(
        self, parse_request: Callable[[RequestDict], RequestT], handle_request: Callable[[RequestT], ResultT]
    ) -> dict[str, ResultT]:
        return run_for_nodes([parse_request(entry) for entry in self.entries], handle_request)

    def run_until_done(
        self, parse_request: Callable[[RequestDict], TimedRequestT], handle_request: Callable[[TimedRequestT], ResultT]
    ) -> dict[str, ResultT]:
        """Repeat `handle_request` for each Node whose result is `waiting`, until the request's timeout."""
        requests = [parse_request(entry) for entry in self.entries]
        return poll_nodes(requests, lambda waiting_requests: run_for_nodes(waiting_requests, handle_request))


def _plan_upgrade(call: StepCall) -> Results:
    plans = call.run_once(ChangeRequest.from_dict, partial(plan_maintenance, call.client))
    apply_fault_limit(call.client, [ChangeRequest.from_dict(entry) for entry in call.entries], plans)
    if call.check_mode:  # a real run gets these errors from its claim
        _add_blocking_errors(call.client, plans, lambda plan: plan.get("queue") == "pending")
    return plans


def _plan_uninstall(call: StepCall) -> Results:
    plans = call.run_once(UninstallRequest.from_dict, call.uninstall.plan_uninstall)
    _add_blocking_errors(call.client, plans, lambda plan: plan.get("needs_cordon", False))
    return plans


def _add_blocking_errors(
    client: Client, plans: dict[str, PlanResult], needs_slot: Callable[[PlanResult], bool]
) -> None:
    if blocked_plans := list(filter(needs_slot, plans.values())):
        errors = list_blocking_errors(client, plans)
        for plan in blocked_plans:
            plan["precondition_errors"] += errors


def _claim_nodes(call: StepCall) -> Results:
    UpgradeSemaphore(call.client, call.run_id, [ClaimRequest.from_dict(entry) for entry in call.entries]).acquire()
    return call.run_once(parse_node_request, call.maintenance.describe_claim)


def _build_empty_results(call: StepCall) -> Results:
    return call.run_once(parse_node_request, lambda _request: NodeResult())


UPGRADE_STEPS: dict[str, Callable[[StepCall], Results]] = {
    "plan": _plan_upgrade,
    "claim": _claim_nodes,
    "renew": lambda call: call.run_once(parse_node_request, call.maintenance.renew_lease),
    "drain": lambda call: call.run_until_done(ChangeRequest.from_dict, call.maintenance.drain_node),
    "reload": lambda call: call.run_once(ReloadRequest.from_dict, call.maintenance.begin_reload),
    "verify": lambda call: call.run_once(parse_node_request, call.maintenance.begin_verification),
    "finish": lambda call: call.run_once(FinishRequest.from_dict, call.maintenance.finish_maintenance),
}
UNINSTALL_STEPS: dict[str, Callable[[StepCall], Results]] = {
    "plan": _plan_uninstall,
    "confirm_idle": lambda call: call.run_once(UninstallRequest.from_dict, call.uninstall.confirm_idle),
    "evict": lambda call: call.run_until_done(UninstallRequest.from_dict, call.uninstall.evict_device_pods),
    "verify": lambda call: call.run_until_done(RemovalRequest.from_dict, call.uninstall.verify_removal),
    "clear_state": lambda call: call.run_once(parse_node_request, call.uninstall.clear_maintenance_state),
    "remove_resources": lambda call: call.run_until_done(
        StaleResourcesRequest.from_dict, call.uninstall.remove_stale_resources
    ),
}


def run_upgrade_step(step: str, call: StepCall) -> Results:
    """Run `step`. In check mode, every step but the plan does nothing."""
    return _build_empty_results(call) if call.check_mode and step != "plan" else UPGRADE_STEPS[step](call)


def run_uninstall_step(step: str, call: StepCall) -> Results:
    return UNINSTALL_STEPS[step](call)
