"""Refuses to begin repairs while many nodes are faulty, which suggests a common cause that no reset removes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from .._errors import AccelError
from .._kube.client import Client, KubeObject
from .._kube.node_edit import get_label
from .._kube.nodes import NODES_PATH, get_name
from .._labels import PRESENCE_LABEL
from .._node_metadata.health_report import find_condition, parse_report
from .._scan.disabled import DISABLED_CODE
from .requests import ChangeRequest
from .results import PlanResult

MAX_LISTED_NODES = 10


def apply_fault_limit(client: Client, requests: Sequence[ChangeRequest], plans: Mapping[str, PlanResult]) -> None:
    """Add a precondition error to the plans of new repairs if the cluster exceeds their `max_faulty_percent`.

    The other Nodes count by what their agents report, so the result is the same for every job slice and --limit.
    """
    limits = {
        request.node: request.max_faulty_percent
        for request in requests
        if request.max_faulty_percent is not None and request.changes and plans[request.node].get("queue") == "pending"
    }
    if not limits:
        return
    nodes = {get_name(node): node for node in client.list_objects(NODES_PATH)}
    names = {name for name, node in nodes.items() if get_label(node, PRESENCE_LABEL) or find_condition(node)}
    node_count = len(names | plans.keys())
    faulty_names = sorted(
        {request.node for request in requests if request.changes} | {name for name in names if _is_faulty(nodes[name])}
    )
    listed_names = ", ".join(faulty_names[:MAX_LISTED_NODES]) + (", ..." if faulty_names[MAX_LISTED_NODES:] else "")
    for name, max_percent in limits.items():
        if len(faulty_names) > 1 and len(faulty_names) * 100 > max_percent * node_count:
            plans[name]["precondition_errors"].append(
                f"{len(faulty_names)} of {node_count} accelerator nodes are faulty ({listed_names}), which is more "
                f"than {max_percent}%. Look for a common cause, or raise accel_repair_max_faulty_percent."
            )


def _is_faulty(node: KubeObject) -> bool:
    """Return whether the agent of `node` reports an unhealthy device that is not disabled."""
    if (find_condition(node) or {}).get("status") != "False":
        return False
    try:
        report = parse_report(node)
    except AccelError:
        return True
    return not report or any(
        device["health"] != "healthy" and all(fault["code"] != DISABLED_CODE for fault in device["faults"])
        for device in report["devices"]
    )
