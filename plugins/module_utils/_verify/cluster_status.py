"""The status of each Node of a cluster, from the API server alone."""

from __future__ import annotations

import time
from dataclasses import replace

from .._errors import AccelError
from .._kube.client import ApiError, Client, KubeObject
from .._kube.nodes import NODES_PATH, get_name
from .._node_metadata.health_report import find_condition
from .._problems.problem import Problem
from .agent_status import build_agent_status, get_stale_reason
from .node_state import find_cordon_problems, get_not_ready_reason, get_ready_condition
from .node_status import NodeStatus, NodeStatusDict
from .resource_slices import ResourceSlices
from .resource_status import build_resource_status


def list_node_statuses(client: Client, selector: str) -> dict[str, NodeStatusDict]:
    """Return the status of each Node that the label `selector` matches. Only one page of Nodes is in memory."""
    slices, statuses = ResourceSlices(client), {}
    for node in client.list_objects(NODES_PATH, labelSelector=selector):
        try:
            status = _build_node_status(node, slices, time.time())
        except ApiError:
            raise
        except (AccelError, ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            # Each node writes its own Node, and one node's invalid data must not prevent the report of the others.
            status = NodeStatus("unknown", [Problem("health-unknown", f"the Node cannot be evaluated: {error}")])
        statuses[get_name(node)] = status.to_dict()
    return statuses


def _build_node_status(node: KubeObject, slices: ResourceSlices, now: float) -> NodeStatus:
    condition = find_condition(node)
    status = build_agent_status(node, condition, now) if condition else build_resource_status(node, slices)
    if not (condition or status.total_count or status.problems):
        return status
    if reason := get_not_ready_reason(node) if get_ready_condition(node) else "it has no Ready condition":
        status = _mark_unknown(status, "node-not-ready", reason)
    elif condition and (reason := get_stale_reason(condition, now)):
        status = _mark_unknown(status, "health-unknown", reason)
    status.problems += find_cordon_problems(node)
    return status


def _mark_unknown(status: NodeStatus, code: str, reason: str) -> NodeStatus:
    """Return `status` with no healthy device. Its errors may be out of date, so they are only quoted."""
    errors = status.error_messages if status.source != "unknown" else []
    message = f"{reason.rstrip('.')}. Last reported: {'; '.join(errors)}" if errors else reason
    return replace(status, source="unknown", problems=[Problem(code, message)], devices=[], healthy_count=0)
