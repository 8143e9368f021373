"""The cluster steps of one node's maintenance. Every write checks that this run still holds the Node's lease."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any, NoReturn

from .._daemonsets.manifests import PAUSED_LABEL
from .._errors import AccelError
from .._kube import cordon, drain
from .._kube.client import Client, KubeObject
from .._kube.node_edit import get_label, patch_node, read_node
from .._kube.nodes import NodeRequest, NodeResult, get_name
from .._merge import merge_mappings
from .._packages.artifacts import redact_secrets
from . import preflight
from .requests import ChangeRequest, FinishRequest, ReloadRequest
from .results import ClaimResult, DrainResult, FinishResult, RenewalResult
from .state import CLAIMED, FAILED, UPGRADE_KEY, Step, UpgradeState, get_operation_names

MAX_REASON_LENGTH = 2000
STUCK_POD_TIMEOUT = 30
"""Seconds after its grace period at which a repair stops waiting for a pod on a faulty card."""


def build_cleanup_patch(node: KubeObject) -> KubeObject:
    """Build the merge patch that removes the maintenance labels, annotations and cordon from `node`."""
    uncordon_patch = cordon.build_uncordon_patch(node)
    if UpgradeState.from_node(node) == UpgradeState() and not get_label(node, PAUSED_LABEL):
        return uncordon_patch
    return merge_mappings(merge_mappings(UpgradeState().build_patch(), _build_pause_patch(None)), uncordon_patch)


def _build_pause_patch(value: str | None) -> KubeObject:
    return {"metadata": {"labels": {PAUSED_LABEL: value}}}


class MaintenanceSteps:
    def __init__(self, client: Client, run_id: str) -> None:
        self._client, self._run_id = client, run_id
        self._drains: dict[str, drain.NodeDrain] = {}
        self._termination_times: dict[str, float] = {}
        """By uid, when each pod on a faulty card was first seen terminating."""

    def describe_claim(self, request: NodeRequest) -> ClaimResult:
        return {"is_resumed": UpgradeState.from_node(read_node(self._client, request.node)).step is not None}

    def renew_lease(self, request: NodeRequest) -> RenewalResult:
        def build_patch(node: KubeObject) -> KubeObject:
            state = UpgradeState.from_node(node)
            return state.build_patch() if self._holds_lease(state) else {}

        return {"is_held": patch_node(self._client, read_node(self._client, request.node), build_patch)}

    def drain_node(self, request: ChangeRequest) -> DrainResult:
        """Run one round of the drain. The managed DaemonSets stop last, since other pods may still need them."""
        name = request.node
        node = read_node(self._client, name)
        state = self._require_lease(node)
        reboot_reason = state.get_reboot_reason(request.boot_id)
        if not request.changes and not reboot_reason:
            return {"is_drained": False, "is_in_progress": state.step is not None, "reboot_reason": ""}
        if name not in self._drains:
            self._drains[name] = self._start_drain(node, request, was_out_of_service=bool(state.step))
        pods, node_drain = drain.list_node_pods(self._client, name), self._drains[name]
        stuck_pods = [pod for pod in pods if self._is_stuck(pod, request)]
        pods = [pod for pod in pods if pod not in stuck_pods]
        if not (remaining_pods := node_drain.evict_pods(preflight.select_pods_to_evict(pods, request))):
            self._enter_step(name, "change", lambda _node: _build_pause_patch("true"))
            remaining_pods = [drain.get_qualified_name(pod) for pod in pods if drain.is_pausable(pod)]
        if remaining_pods:
            return {
                "failed": True,
                "waiting": True,
                "msg": drain.format_timeout_message(remaining_pods, request.timeout),
            }
        warnings = [
            f"{drain.format_pod_names(affected_pods)} {text}"
            for affected_pods, text in (
                (node_drain.replacement_pods, f"returned to Node {name} despite its cordon, and was not evicted again"),
                (stuck_pods, f"cannot terminate on a faulty card of Node {name}, so the repair continues"),
            )
            if affected_pods
        ]
        return {
            "changed": True,
            "is_drained": True,
            "is_in_progress": True,
            "reboot_reason": reboot_reason or "",
            "evicted_pods": sorted(node_drain.evicted_names),
            "warnings": warnings,
        }

    def cordon_node(self, name: str, operation: str) -> None:
        self._enter_step(name, "drain", lambda node: cordon.build_cordon_patch(node, operation))

    def abort_drain(self, name: str, *, was_out_of_service: bool) -> NoReturn:
        """Undo `cordon_node`, for a pod that was bound after the plan and that may not be evicted."""

        def build_patch(node: KubeObject, state: UpgradeState) -> KubeObject:
            return merge_mappings(state.build_patch(state=CLAIMED, step=None), cordon.build_uncordon_patch(node))

        if not was_out_of_service:
            self._patch_leased_node(name, build_patch)
        raise AccelError(f"A pod was scheduled on Node {name} before its cordon. Set accel_allow_drain to true.")

    def begin_reload(self, request: ReloadRequest) -> NodeResult:
        self._enter_step(request.node, "reload", reboot_reason=request.reboot_reason, boot_id=request.boot_id)
        return {}

    def begin_verification(self, request: NodeRequest) -> NodeResult:
        self._enter_step(request.node, "verify", lambda _node: _build_pause_patch(None))
        return {}

    def finish_maintenance(self, request: FinishRequest) -> FinishResult:
        """Uncordon the Node, or record `request.failure` on it. Either way, report the failed lease renewals."""
        warnings = _describe_renewal_errors(request)
        try:
            result = self._record_failure(request) if request.failure else self._return_to_service(request.node)
        except AccelError as error:
            raise AccelError(" ".join([str(error), *warnings])) from error
        result["warnings"] += warnings
        return result

    def _start_drain(self, node: KubeObject, request: ChangeRequest, *, was_out_of_service: bool) -> drain.NodeDrain:
        if errors := preflight.check_preconditions(node, drain.list_node_pods(self._client, request.node), request):
            raise AccelError(" ".join(errors))
        self.cordon_node(request.node, request.operation)
        # Without accel_allow_drain there was no pod to evict, but one may have been bound before the cordon.
        pods = drain.list_node_pods(self._client, request.node)
        if not preflight.is_drain_allowed(pods, request, requires_reboot=True):
            self.abort_drain(request.node, was_out_of_service=was_out_of_service)
        return drain.NodeDrain(self._client, request.permissions, request.resources)

    def _is_stuck(self, pod: KubeObject, request: ChangeRequest) -> bool:
        """A process that is blocked in the driver of a faulty card survives SIGKILL, and only a reboot ends it."""
        if not drain.is_terminating(pod) or not preflight.is_on_repaired_card(pod, request):
            return False
        metadata, now = pod["metadata"], time.monotonic()
        elapsed_time = now - self._termination_times.setdefault(metadata["uid"], now)
        return bool(elapsed_time >= metadata.get("deletionGracePeriodSeconds", 0) + STUCK_POD_TIMEOUT)

    def _return_to_service(self, name: str) -> FinishResult:
        node = read_node(self._client, name)
        was_changed = UpgradeState.from_node(node).step is not None
        self._patch_leased_node(name, lambda node, _state: build_cleanup_patch(node))
        stays_cordoned = was_changed and cordon.has_unmanaged_cordon(node)
        warning = f"Node {name} stays cordoned, because someone else cordoned it"
        return {"changed": was_changed, "warnings": [warning] if stays_cordoned else []}

    def _record_failure(self, request: FinishRequest) -> FinishResult:
        name, failure = request.node, redact_secrets(request.failure)
        state = UpgradeState.from_node(read_node(self._client, name))
        if not self._holds_lease(state):
            raise AccelError(failure)
        noun, playbook = get_operation_names(request.operation)
        if not state.is_in_progress:
            self._patch_leased_node(name, lambda _node, current: current.build_patch(state=None))
            message = f"The {noun} of Node {name} did not begin. {failure}"
            if request.operation == "upgrade":  # a failed host would end the play, and the other nodes' upgrades
                return {"not_started_reason": message, "warnings": [message]}
            raise AccelError(message)
        changes = {"state": FAILED, "reason": failure[:MAX_REASON_LENGTH], "operation": request.operation}
        self._patch_leased_node(name, lambda _node, current: current.build_patch(**changes))
        raise AccelError(
            f"The {noun} of Node {name} failed at the step {state.step}. {failure.rstrip('.')}. "
            f"The node stays cordoned, and no further node is drained. Remove the cause, and run {playbook}."
        )

    def _holds_lease(self, state: UpgradeState) -> bool:
        return state.run_id == self._run_id and state.has_lease

    def _require_lease(self, node: KubeObject) -> UpgradeState:
        if not self._holds_lease(state := UpgradeState.from_node(node)):
            raise AccelError(
                f"This run does not hold the lease on Node {get_name(node)}: it was taken over by another run, "
                f"or the label {UPGRADE_KEY} was removed."
            )
        return state

    def _patch_leased_node(self, name: str, build_patch: Callable[[KubeObject, UpgradeState], KubeObject]) -> None:
        patch_node(
            self._client, read_node(self._client, name), lambda node: build_patch(node, self._require_lease(node))
        )

    def _enter_step(
        self,
        name: str,
        step: Step,
        build_extra_patch: Callable[[KubeObject], KubeObject] = lambda _node: {},
        **changes: Any,
    ) -> None:
        def build_patch(node: KubeObject, state: UpgradeState) -> KubeObject:
            step_patch = state.build_patch(state=step, step=step, reason=None, **changes)
            return merge_mappings(step_patch, build_extra_patch(node))

        self._patch_leased_node(name, build_patch)


def _describe_renewal_errors(request: FinishRequest) -> list[str]:
    if not request.renewal_errors:
        return []
    last_error = redact_secrets(request.renewal_errors[-1]).rstrip(".")
    return [
        f"A lease renewal failed during the maintenance of Node {request.node}: {last_error}. "
        "Another run can take over a Node whose lease is not renewed within accel_upgrade_lease."
    ]
