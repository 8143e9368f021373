"""Reads and patches the Node of this host, and no other."""

from __future__ import annotations

import time
from collections.abc import Callable
from http import HTTPStatus

from ...plugins.module_utils._agent.files import NodeConfig
from ...plugins.module_utils._errors import AccelError
from ...plugins.module_utils._host import Host
from ...plugins.module_utils._merge import merge_mappings
from ...plugins.module_utils._node_metadata.health_report import (
    CONDITION_TYPE,
    HEALTH_ANNOTATION,
    build_removal_patch,
    find_condition,
)
from ...plugins.module_utils._system.identity import read_boot_id, read_machine_id
from .api_client import ApiClient, ApiError, KubeObject
from .condition import Condition

NODES_PATH = "/api/v1/nodes"
TIME_FORMAT = "%Y-%m-%dT%H:%M:%SZ"
MERGE_PATCH = "application/merge-patch+json"
STRATEGIC_MERGE_PATCH = "application/strategic-merge-patch+json"
MAX_PATCH_ATTEMPTS = 5


class OwnNode:
    def __init__(self, host: Host, config: NodeConfig) -> None:
        self.client, self.config, self._host = ApiClient(host, config.kubeconfig), config, host
        self._path = f"{NODES_PATH}/{config.name}"

    def read_node(self) -> KubeObject:
        """Return the Node. Raise AccelError unless it has this host's ids; clones of an image share a machine id."""
        node = self.client.send_request("GET", self._path)
        node_info = node.get("status", {}).get("nodeInfo", {})
        for key, expected in (("machineID", read_machine_id(self._host)), ("bootID", read_boot_id(self._host))):
            if node_info.get(key, "") != (expected or ""):
                raise AccelError(
                    f"Node {self.config.name} is not this host, or its kubelet has not reported since the boot: "
                    f"its {key} is {node_info.get(key)!r}, and the host's is {expected!r}"
                )
        return node

    def patch_node(
        self, node: KubeObject, build_patch: Callable[[KubeObject], KubeObject], content_type: str = MERGE_PATCH
    ) -> KubeObject:
        """Apply the result of `build_patch` unless it is empty, and return the Node. Repeat both after a conflict."""
        for _attempt in range(MAX_PATCH_ATTEMPTS):
            if not (patch := build_patch(node)):
                return node
            patch = merge_mappings(patch, {"metadata": {"resourceVersion": node["metadata"]["resourceVersion"]}})
            path = f"{self._path}/status" if "status" in patch else self._path
            try:
                return self.client.send_request("PATCH", path, patch, content_type)
            except ApiError as error:
                if error.status != HTTPStatus.CONFLICT:
                    raise
            node = self.read_node()
        raise AccelError(f"{MAX_PATCH_ATTEMPTS} attempts to patch Node {self.config.name} conflicted with other writes")

    def remove_report(self) -> None:
        try:
            self.patch_node(self.read_node(), build_removal_patch)
        except ApiError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise


def build_status_patch(node: KubeObject, condition: Condition, annotation: str | None, now: float) -> KubeObject:
    """Return a strategic merge patch, which keeps the other conditions. None keeps the current `annotation`."""
    current, timestamp = find_condition(node) or {}, format_time(now)
    transition_time = current.get("lastTransitionTime") if current.get("status") == condition.status else None
    times = {"lastHeartbeatTime": timestamp, "lastTransitionTime": transition_time or timestamp}
    patch: KubeObject = {"status": {"conditions": [{"type": CONDITION_TYPE, **condition._asdict(), **times}]}}
    return {**patch, "metadata": {"annotations": {HEALTH_ANNOTATION: annotation}}} if annotation else patch


def format_time(seconds: float) -> str:
    return time.strftime(TIME_FORMAT, time.gmtime(seconds))
