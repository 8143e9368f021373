"""The taints that keep new pods off a Node during its burn-in, and until it has passed. Neither evicts a pod."""

from __future__ import annotations

from collections.abc import Mapping

from .client import KubeObject

RESULT_TAINT = "accel.node/burn-in"
"""Its value is `pending` or `failed`."""
RUNNING_TAINT = "accel.node/burn-in-running"


def get_taints(node: KubeObject) -> dict[str, str]:
    """Return the value of each burn-in taint of `node`."""
    taints = node.get("spec", {}).get("taints") or []
    return {taint["key"]: taint.get("value", "") for taint in taints if taint["key"] in (RESULT_TAINT, RUNNING_TAINT)}


def build_taint_patch(node: KubeObject, values: Mapping[str, str | None]) -> KubeObject:
    """Build the merge patch that gives each taint in `values` its value. None removes the taint."""
    current_values = get_taints(node)
    if not (changes := {key: value for key, value in values.items() if current_values.get(key) != value}):
        return {}
    taints = [taint for taint in node.get("spec", {}).get("taints") or [] if taint["key"] not in changes]
    taints += [{"key": key, "value": value, "effect": "NoSchedule"} for key, value in changes.items() if value]
    return {"spec": {"taints": taints}}
