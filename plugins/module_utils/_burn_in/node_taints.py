"""Decides a Node's burn-in taints at each step."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from .._kube.burn_in_taints import RESULT_TAINT, RUNNING_TAINT, build_taint_patch, get_taints
from .._kube.client import Client, KubeObject
from .._kube.node_edit import get_label, patch_node, read_node
from .._kube.nodes import NodeRequest
from .._labels import PRESENCE_LABEL
from .result import Status

Step = Literal["admit", "begin", "end", "remove"]


@dataclass(frozen=True)
class TaintRequest(NodeRequest):
    resources: list[str]
    """For `admit`: the resources of the node's devices."""
    verdict: Status
    """For `end`."""
    is_required: bool
    """For `end`: whether a failure taints a Node that is in service."""

    @classmethod
    def from_dict(cls, entry: Mapping[str, Any]) -> TaintRequest:
        verdict, is_required = entry.get("verdict", "untested"), bool(entry.get("required"))
        return cls(entry["node"], None, entry.get("resources", []), verdict, is_required)


def plan_taints(node: KubeObject, step: Step, request: TaintRequest) -> dict[str, str | None]:
    """Return the taints that `step` sets, with None for those that it removes."""
    is_tainted = RESULT_TAINT in get_taints(node)
    if step == "admit":
        return {} if is_tainted or _has_served_devices(node, request.resources) else {RESULT_TAINT: "pending"}
    if step == "begin":
        return {RUNNING_TAINT: "true"}
    if step == "remove" or request.verdict == "passed":
        return {RUNNING_TAINT: None, RESULT_TAINT: None}
    if request.verdict == "failed" and (is_tainted or request.is_required):
        return {RUNNING_TAINT: None, RESULT_TAINT: "failed"}
    return {RUNNING_TAINT: None}


def _has_served_devices(node: KubeObject, resources: list[str]) -> bool:
    capacity = node.get("status", {}).get("capacity", {})
    return bool(get_label(node, PRESENCE_LABEL)) or any(capacity.get(name, "0") != "0" for name in resources)


def apply_taints(client: Client, step: Step, request: TaintRequest, *, check_mode: bool) -> dict[str, Any]:
    """Run `step`. RUNNING_TAINT is temporary, so only RESULT_TAINT counts as a change."""
    node = read_node(client, request.node)
    before = get_taints(node).get(RESULT_TAINT)
    after = plan_taints(node, step, request).get(RESULT_TAINT, before)
    patch_node(
        client,
        node,
        lambda current: build_taint_patch(current, plan_taints(current, step, request)),
        check_mode=check_mode,
    )
    if after == before:
        return {}
    return {
        "changed": True,
        "change": f"set the taint {RESULT_TAINT}={after}" if after else f"remove the taint {RESULT_TAINT}",
    }
