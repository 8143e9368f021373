"""Lists the steps of a node's upgrade, reboot or repair, and checks its preconditions. It changes nothing."""

from __future__ import annotations

from .._errors import AccelError
from .._kube import cordon, drain
from .._kube.burn_in_taints import RUNNING_TAINT, get_taints
from .._kube.client import Client, KubeObject
from .._kube.node_edit import read_node
from .persistent_problems import find_persistent_problems
from .requests import ChangeRequest, Verification
from .results import PlanResult, Queue
from .state import UpgradeState, describe_other_operation

NETWORK_NOT_READY = "container runtime network not ready"
"""The kubelet puts a list of several errors in brackets, so this prefix means that there is no other error."""


def plan_maintenance(client: Client, request: ChangeRequest) -> PlanResult:
    node = read_node(client, request.node)
    state, release_plan = UpgradeState.from_node(node), request.release_plan
    steps, errors = [], []
    if not state.can_be_finished_by(request.operation):
        if request.changes:
            raise AccelError(describe_other_operation(request.node, state))
        warnings = [describe_other_operation(request.node, state)]
        return {"steps": [], "precondition_errors": [], "queue": "current", "had_failed": False, "warnings": warnings}
    if state.step:
        reason = f", where it failed: {state.reason}" if state.reason else ""
        noun = "repair" if request.operation == "repair" else "upgrade"
        steps.append(f"Finish the {noun} that has reached the step {state.step}{reason}")
    if request.changes or state.get_reboot_reason(request.boot_id):
        if not state.step and request.verification:  # a node that is already out of service can only gain
            _reject_faulty_node(node, request, request.verification)
        pods = drain.list_node_pods(client, request.node)
        evicted_names = drain.format_pod_names(select_pods_to_evict(pods, request))
        steps += [
            "Keep the cordon that someone else set." if cordon.has_unmanaged_cordon(node) else "Cordon.",
            *([f"Evict {evicted_names}."] if evicted_names else []),
            *release_plan.steps,
            *(change.description for change in request.changes),
            *(["Reboot."] if _requires_reboot(state, request) or release_plan.requires_reboot else []),
        ]
        errors = [*check_preconditions(node, pods, request), *release_plan.precondition_errors]
    if steps:
        steps.append("Verify, and remove the cordon that accel.k8s set.")
    # A repair must not wait for a healthy Node that an upgrade has claimed.
    has_claim = state.state and (request.operation != "repair" or state.operation == "repair")
    queue: Queue = "unfinished" if state.is_in_progress else "pending" if steps or has_claim else "current"
    return {"steps": steps, "precondition_errors": errors, "queue": queue, "had_failed": state.has_failed}


def check_preconditions(node: KubeObject, pods: list[KubeObject], request: ChangeRequest) -> list[str]:
    """Return an error for each reason why `node`, which runs `pods`, may not be drained."""
    state, evictable_pods = UpgradeState.from_node(node), select_pods_to_evict(pods, request)
    requires_reboot = _requires_reboot(state, request)
    errors = []
    if not is_drain_allowed(pods, request, requires_reboot=requires_reboot):
        errors.append("The node must be cordoned and drained. Set accel_allow_drain to true.")
    if requires_reboot and not request.permissions.reboot:
        errors.append("This change needs a reboot. Set accel_allow_reboot to true.")
    if not request.permissions.reset and any(change.requires_reset for change in request.changes):
        errors.append("This repair needs a reset. Set accel_allow_reset to true, or accel_allow_reboot for a reboot.")
    if request.operation == "repair" and not state.step and RUNNING_TAINT in get_taints(node):
        errors.append("A burn-in is running on this node. Wait for burn_in.yml, or run it again if it was killed.")
    if not state.step and evictable_pods and not _can_terminate_pods(node):
        errors.append("The Node is not Ready, so its pods cannot terminate. Repair it first.")
    device_pods = [
        pod
        for pod in pods
        if (drain.requests_any_resource(pod, request.resources) and _is_affected(pod, request))
        or drain.get_kubelet_uid(pod) in request.release_plan.pod_uids
    ]
    errors += drain.check_eviction_losses(evictable_pods, request.permissions)
    return errors + drain.check_node_bound_pods(device_pods)


def is_drain_allowed(pods: list[KubeObject], request: ChangeRequest, *, requires_reboot: bool) -> bool:
    """Check accel_allow_drain. The cordon for a reboot or a repair does not need it if no pod must be evicted."""
    permissions = request.permissions
    may_cordon = requires_reboot or (request.operation == "repair" and (permissions.reset or permissions.reboot))
    return permissions.drain or (may_cordon and all(map(drain.is_terminating, select_pods_to_evict(pods, request))))


def select_pods_to_evict(pods: list[KubeObject], request: ChangeRequest) -> list[KubeObject]:
    return [pod for pod in drain.filter_evictable_pods(pods) if _is_affected(pod, request)]


def is_on_repaired_card(pod: KubeObject, request: ChangeRequest) -> bool:
    names = {drain.get_qualified_name(pod), drain.get_kubelet_uid(pod)}
    return any(names.intersection(change.pods) for change in request.changes)


def _is_affected(pod: KubeObject, request: ChangeRequest) -> bool:
    """Only a repair without a reboot leaves some pods running."""
    is_partial = request.operation == "repair" and not any(change.requires_reboot for change in request.changes)
    return not is_partial or is_on_repaired_card(pod, request)


def _get_ready_condition(node: KubeObject) -> KubeObject:
    return next((condition for condition in node["status"].get("conditions", []) if condition["type"] == "Ready"), {})


def _is_ready(node: KubeObject) -> bool:
    return _get_ready_condition(node).get("status") == "True"


def _can_terminate_pods(node: KubeObject) -> bool:
    """Return whether the kubelet terminates pods, as it does when it only lacks the pod network."""
    return _is_ready(node) or _get_ready_condition(node).get("message", "").startswith(NETWORK_NOT_READY)


def _reject_faulty_node(node: KubeObject, request: ChangeRequest, verification: Verification) -> None:
    """Raise AccelError, which fails this host alone. A precondition error would stop the whole run."""
    reasons = [
        f"{problem['code']}: {problem['message']}. {problem['fix']} Or list that code in accel_verify_accept."
        for problem in find_persistent_problems(verification, request.changes)
    ]
    if not _is_ready(node) and "node-not-ready" not in verification.accepted_codes:
        reasons.insert(0, "node-not-ready: The Node is not Ready. Repair it, or list that code in accel_verify_accept.")
    if reasons:
        raise AccelError(
            f"Node {request.node} is skipped, because it would fail its verification and stay cordoned. "
            + " ".join(reasons)
        )


def _requires_reboot(state: UpgradeState, request: ChangeRequest) -> bool:
    return bool(state.get_reboot_reason(request.boot_id)) or any(change.requires_reboot for change in request.changes)
