"""Reconciles a Node's managed labels and taints through the API."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from .._files import build_text_diff
from .._labels import Labels
from .._merge import merge_mappings
from .._name_list import split_names
from .._node_metadata.label_plan import DesiredLabels, LabelPolicy, plan_label_changes, plan_template
from .._node_metadata.label_template import TEMPLATE_ANNOTATION
from .client import Client, KubeObject
from .node_edit import get_annotation, patch_node
from .nodes import NodeRequest, NodeResult, get_name, parse_identity


@dataclass(frozen=True)
class LabelRequest(DesiredLabels, NodeRequest):
    """The per-Node options of the module node_labels."""

    @classmethod
    def from_dict(cls, entry: Mapping[str, Any]) -> LabelRequest:
        return cls(
            node=entry["node"],
            identity=parse_identity(entry),
            labels=entry["labels"],
            facts=entry["facts"],
            rules=entry["rules"],
            taints=entry["taints"],
            take_over=split_names(entry["take_over"]),
            uses_feature_file=entry["feature_file"],
            is_maintained_by_agent=entry["agent"],
        )


class LabelResult(NodeResult, total=False):
    set: Labels
    removed: list[str]
    conflicts: Labels


def reconcile_labels(
    client: Client, node: KubeObject, request: LabelRequest, policy: LabelPolicy, *, check_mode: bool
) -> LabelResult:
    results = []

    def build_patch(current_node: KubeObject) -> KubeObject:
        result, patch = plan_labels(current_node, request, policy)
        results.append(result)
        return patch

    patch_node(client, node, build_patch, check_mode=check_mode)
    return results[-1]


def plan_labels(node: KubeObject, request: LabelRequest, policy: LabelPolicy) -> tuple[LabelResult, KubeObject]:
    """Return the result of applying `request` to `node`, and the merge patch that applies it."""
    name, plan = get_name(node), plan_label_changes(node, request, policy)
    patch, before, after = plan.patch, plan.before, plan.after
    current_template = get_annotation(node, TEMPLATE_ANNOTATION)
    if (template := plan_template(current_template, request, policy)) != current_template:
        patch = merge_mappings(patch, {"metadata": {"annotations": {TEMPLATE_ANNOTATION: template}}})
        before, after = before + _format_template(current_template), after + _format_template(template)
    result: LabelResult = {
        "name": name,
        "changed": bool(patch),
        "set": {key: value for key, value in sorted(plan.changes.items()) if value is not None},
        "removed": sorted(key for key, value in plan.changes.items() if value is None),
        "conflicts": plan.conflicts,
        "warnings": [
            f"{key}={value} on Node {name} was set by someone else, and is left unchanged. To replace it, "
            "list the key in accel_labels_take_over (the take_over option)."
            for key, value in plan.conflicts.items()
        ],
    }
    if patch:
        result["diff"] = build_text_diff(f"node/{name}", before, after)
    return result, patch


def _format_template(template: str | None) -> str:
    return f"annotation {TEMPLATE_ANNOTATION}={template}\n" if template else ""
