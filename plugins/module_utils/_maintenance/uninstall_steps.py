"""The cluster steps of an uninstall."""

from __future__ import annotations

import time
from functools import cached_property

from .._errors import AccelError
from .._kube import drain
from .._kube.client import Client, KubeObject
from .._kube.node_edit import patch_node, read_node
from .._kube.nodes import NodeRequest, NodeResult, get_name
from .._merge import merge_mappings
from .._node_metadata.health_report import build_removal_patch
from .._toolkit.runtime_classes import RUNTIME_CLASSES_PATH
from .requests import RemovalRequest, StaleResourcesRequest, UninstallRequest
from .results import PlanResult, StaleResourcesResult
from .state import UpgradeState
from .steps import MaintenanceSteps, build_cleanup_patch


class UninstallSteps:
    def __init__(self, client: Client, run_id: str, *, check_mode: bool) -> None:
        self._client, self._check_mode = client, check_mode
        self._maintenance = MaintenanceSteps(client, run_id)
        self._drains: dict[str, drain.NodeDrain] = {}

    def plan_uninstall(self, request: UninstallRequest) -> PlanResult:
        device_pods, release_plan = self._list_device_pods(request), request.release_plan
        evictable_pods = drain.filter_evictable_pods(device_pods)
        evicted_names = drain.format_pod_names(evictable_pods)
        # A monitoring pod that only has a device open is not affected while the driver and the partitions stay.
        affects_all_pods = release_plan.unloads_driver or release_plan.removes_partitions
        affected_pods = [pod for pod in device_pods if affects_all_pods or self._depends_on_installation(pod, request)]
        errors = [
            *drain.check_eviction_losses(evictable_pods, request.permissions),
            *drain.check_node_bound_pods(affected_pods),
            *release_plan.precondition_errors,
        ]
        if evictable_pods and not request.permissions.drain:
            fix = "Delete those pods, or set accel_allow_drain to true."
            errors.insert(0, f"Devices or their runtime are in use by {evicted_names}. {fix}")
        if self._has_active_lease(request.node):
            errors.append("Another run is upgrading this node. Wait until it has ended.")
        needs_cordon = bool(evictable_pods or affects_all_pods)
        cordon_step = f"Cordon, and evict {evicted_names}." if evictable_pods else "Cordon."
        return {
            "steps": [*([cordon_step] if needs_cordon else []), *release_plan.steps],
            "precondition_errors": errors,
            "needs_cordon": needs_cordon,
            "had_failed": self._read_state(request.node).has_failed,
        }

    def confirm_idle(self, request: UninstallRequest) -> NodeResult:
        if pods := self._list_evictable_pods(request):
            raise AccelError(
                f"{drain.format_pod_names(pods)} began to use the devices after the plan was made. "
                "Run this again, with accel_allow_drain."
            )
        return {}

    def evict_device_pods(self, request: UninstallRequest) -> NodeResult:
        """Run one round of evictions on a claimed Node. The cordon keeps new pods from the devices."""
        name = request.node
        if name not in self._drains:
            was_out_of_service = bool(self._read_state(name).step)
            self._maintenance.cordon_node(name, "uninstall")
            if not request.permissions.drain and self._list_evictable_pods(request):
                self._maintenance.abort_drain(name, was_out_of_service=was_out_of_service)
            self._drains[name] = drain.NodeDrain(self._client, request.permissions, request.release_plan.resources)
        if remaining_pods := self._drains[name].evict_pods(self._list_evictable_pods(request)):
            return {
                "failed": True,
                "waiting": True,
                "msg": drain.format_timeout_message(remaining_pods, request.timeout),
            }
        return {"changed": True}

    def verify_removal(self, request: RemovalRequest) -> NodeResult:
        """Check once that no removed resource is allocatable. The kubelet would reject a pod scheduled for one."""
        self._maintenance.begin_verification(request)
        allocatable = read_node(self._client, request.node)["status"].get("allocatable", {})
        if resources := sorted(name for name in request.removed_resources if allocatable.get(name, "0") != "0"):
            message = f"Node {request.node} still advertises {', '.join(resources)}. Check its kubelet."
            return {"failed": True, "waiting": True, "msg": message}
        return {}

    def clear_maintenance_state(self, request: NodeRequest) -> NodeResult:
        node = read_node(self._client, request.node)
        return {"changed": patch_node(self._client, node, build_cleanup_patch, check_mode=self._check_mode)}

    def remove_stale_resources(self, request: StaleResourcesRequest) -> StaleResourcesResult:
        """Run one round. The kubelet reports an expired resource as 0, and then never updates or removes it.

        The same patch removes the agent's condition, if the agent could not.
        """
        node = read_node(self._client, request.node)
        capacity = node["status"].get("capacity", {})
        domains = {resource.partition("/")[0] for resource in request.resources}
        candidates = {name for name in capacity if name.partition("/")[0] in domains}
        if self._check_mode:
            stale = sorted(name for name in candidates if capacity[name] == "0" or name in request.removed_resources)
            return {"changed": bool(stale or build_removal_patch(node)), "removed_resources": stale}
        if unreported := sorted(name for name in candidates & request.expired_resources if capacity[name] != "0"):
            message = f"Node {request.node} still has a capacity of {', '.join(unreported)}. Check its kubelet."
            return {"failed": True, "waiting": True, "msg": message}
        unused = candidates - request.retained_resources - request.served_resources
        stale = sorted(name for name in unused if capacity[name] == "0")
        patch = {"status": {"capacity": dict.fromkeys(stale), "allocatable": dict.fromkeys(stale)}} if stale else {}
        retained = ", ".join(sorted(candidates & request.retained_resources))
        warning = f"Node {request.node} lists {retained} until its kubelet drops it. Run this again in five minutes."
        return {
            "changed": patch_node(
                self._client, node, lambda current: merge_mappings(patch, build_removal_patch(current))
            ),
            "removed_resources": stale,
            "warnings": [warning] if retained else [],
        }

    def _list_device_pods(self, request: UninstallRequest) -> list[KubeObject]:
        return [
            pod
            for pod in drain.list_node_pods(self._client, request.node)
            if self._depends_on_installation(pod, request)
            or drain.get_kubelet_uid(pod) in request.release_plan.pod_uids
        ]

    def _list_evictable_pods(self, request: UninstallRequest) -> list[KubeObject]:
        return drain.filter_evictable_pods(self._list_device_pods(request))

    def _depends_on_installation(self, pod: KubeObject, request: UninstallRequest) -> bool:
        return (
            drain.requests_any_resource(pod, request.release_plan.resources)
            or pod["spec"].get("runtimeClassName") in self._managed_runtime_classes
        )

    def _read_state(self, name: str) -> UpgradeState:
        return UpgradeState.from_node(read_node(self._client, name))

    def _has_active_lease(self, name: str) -> bool:
        """Return whether the Node's lease is renewed within one lease period, for which this call blocks."""
        state = self._read_state(name)
        if not state.has_lease:
            return False
        time.sleep(state.lease)
        return self._read_state(name) != state

    @cached_property
    def _managed_runtime_classes(self) -> list[str]:
        """A pod with one of these RuntimeClasses cannot restart once its handler is removed."""
        selector = "app.kubernetes.io/managed-by=accel.k8s"
        return [get_name(item) for item in self._client.list_objects(RUNTIME_CLASSES_PATH, labelSelector=selector)]
