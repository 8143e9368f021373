"""What a Node says about itself: its readiness, its cordon and its burn-in taints."""

from __future__ import annotations

from collections.abc import Iterator

from .._kube.burn_in_taints import get_taints
from .._kube.client import KubeObject
from .._kube.nodes import get_name
from .._maintenance.state import UpgradeState
from .._problems.problem import Problem


def get_ready_condition(node: KubeObject) -> KubeObject | None:
    conditions = node.get("status", {}).get("conditions", [])
    return next((condition for condition in conditions if condition["type"] == "Ready"), None)


def get_not_ready_reason(node: KubeObject) -> str | None:
    condition = get_ready_condition(node)
    if condition and condition["status"] != "True":
        return f"{condition.get('reason')}: {condition.get('message')}"
    return None


def find_cordon_problems(node: KubeObject) -> Iterator[Problem]:
    if (upgrade := UpgradeState.from_node(node)).state:
        message = f"it stopped: {upgrade.reason}" if upgrade.reason else f"it is at the step {upgrade.state}"
        yield Problem("node-upgrade-unfinished", message)
    elif node.get("spec", {}).get("unschedulable"):
        yield Problem("node-cordoned", f"Node {get_name(node)} is cordoned")
    for key, value in get_taints(node).items():
        yield Problem("node-burn-in-taint", f"Node {get_name(node)} has the taint {key}={value}")
