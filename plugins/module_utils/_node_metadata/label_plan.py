"""Plans a Node's labels and taints. An annotation on the Node records which of them are managed."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from .._files import DamagedFileError, VersionedJson
from .._labels import (
    Labels,
    TimestampLabels,
    compose_labels,
    is_feature_file_key,
    preserve_timestamps,
    validate_label_key,
    validate_label_value,
)
from .health_report import get_annotations
from .label_template import TEMPLATE_FORMAT, LabelTemplate, compute_settings_digest, split_rules

OWNERSHIP_ANNOTATION = "accel.node/owned"
OWNERSHIP_FORMAT = VersionedJson(f"the annotation {OWNERSHIP_ANNOTATION}", version=1)
ALL_GROUPS = ""

LabelState = Literal["present", "absent"]


@dataclass(frozen=True)
class OwnershipRecord:
    """The content of OWNERSHIP_ANNOTATION: each managed key, with the group that wrote it."""

    labels: dict[str, str]
    taints: dict[str, str]
    """A taint's key is `key:effect`."""

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> OwnershipRecord:
        return cls(labels=data.get("labels", {}), taints=data.get("taints", {}))

    @classmethod
    def from_node(cls, node: Mapping[str, Any]) -> OwnershipRecord:
        return cls.from_dict(OWNERSHIP_FORMAT.loads(get_annotations(node).get(OWNERSHIP_ANNOTATION)))

    def to_dict(self) -> dict[str, Any]:
        return {"labels": self.labels, "taints": self.taints}

    def to_annotation(self) -> str | None:
        """Return the annotation's value, or None if the record is empty."""
        return OWNERSHIP_FORMAT.dumps_unless_empty(self.to_dict(), compact=True)


@dataclass(frozen=True)
class DesiredLabels:
    labels: Mapping[str, Any]
    facts: Mapping[str, Any] | None = None
    rules: Mapping[str, Any] = field(default_factory=dict)
    taints: list[dict[str, Any]] | None = None
    """None leaves the Node's taints unchanged."""
    take_over: Sequence[str] = ()
    uses_feature_file: bool = False
    is_maintained_by_agent: bool = False
    """Whether to record the template from which the agent updates the labels."""


@dataclass(frozen=True)
class LabelPolicy:
    """The options that apply to all Nodes of a call."""

    state: LabelState
    group: str
    prune: bool
    timestamp_labels: TimestampLabels = field(default_factory=TimestampLabels)
    forbidden_key_pattern: re.Pattern[str] | None = None
    """Matches the label keys that the client may not write. Those labels, and their ownership, stay unchanged."""

    def is_writable(self, key: str) -> bool:
        return not (self.forbidden_key_pattern and self.forbidden_key_pattern.match(key))


class LabelPlan(NamedTuple):
    patch: dict[str, Any]
    """A merge patch, which is empty if the Node needs no change."""
    changes: dict[str, str | None]
    """The new value of each label that changes. None removes it."""
    conflicts: Labels
    before: str
    after: str


@dataclass
class _EntryPlan:
    """The resulting state of either the labels or the taints of a Node."""

    entries: Labels
    owners: dict[str, str]
    """The group of each managed key."""
    conflicts: Labels = field(default_factory=dict)

    def set_entries(self, desired: Labels, group: str, take_over: Sequence[str]) -> None:
        for key, value in desired.items():
            if key in self.entries and key not in self.owners and key not in take_over:
                if self.entries[key] != value:
                    self.conflicts[key] = self.entries[key]
            else:
                self.entries[key], self.owners[key] = value, self.owners.get(key, group)

    def remove_managed_entries(self, keys: set[str]) -> None:
        for key in keys & self.owners.keys():
            self.entries.pop(key, None)
            del self.owners[key]

    def get_group_keys(self, group: str) -> set[str]:
        return {key for key, owner in self.owners.items() if group in (owner, ALL_GROUPS)}


def plan_label_changes(node: Mapping[str, Any], request: DesiredLabels, policy: LabelPolicy) -> LabelPlan:
    record = OwnershipRecord.from_node(node)
    labels_before, taint_objects = node["metadata"].get("labels") or {}, node.get("spec", {}).get("taints") or []
    taints_before = _index_taints(taint_objects)
    labels = _EntryPlan(dict(labels_before), record.labels)
    taints = _EntryPlan(dict(taints_before), record.taints)
    if policy.state == "absent":
        _plan_removal(labels, taints, request, policy)
    else:
        _plan_update(labels, taints, request, policy)
    annotation = OwnershipRecord(labels.owners, taints.owners).to_annotation()
    changes = {
        key: labels.entries.get(key)
        for key in {*labels_before, *labels.entries}
        if labels_before.get(key) != labels.entries.get(key)
    }
    patch: dict[str, Any] = {"metadata": {"labels": changes, "annotations": {OWNERSHIP_ANNOTATION: annotation}}}
    if taints.entries != taints_before:
        patch["spec"] = {"taints": _build_taint_objects(taints.entries, taint_objects)}
    is_changed = changes or "spec" in patch or annotation != get_annotations(node).get(OWNERSHIP_ANNOTATION)
    before, after = _format_entries(labels_before, taints_before), _format_entries(labels.entries, taints.entries)
    return LabelPlan(patch if is_changed else {}, changes, {**labels.conflicts, **taints.conflicts}, before, after)


def plan_template(current: str | None, request: DesiredLabels, policy: LabelPolicy) -> str | None:
    """Return the new value of TEMPLATE_ANNOTATION, whose value is `current`. None removes it."""
    if policy.state == "present" and request.is_maintained_by_agent and request.facts:
        rules, fixed_labels = split_rules(request.facts, request.rules)
        digest = compute_settings_digest(request.facts.get("settings", {}))
        labels, take_over = {**fixed_labels, **request.labels}, list(request.take_over)
        return LabelTemplate(policy.group, digest, labels, rules, take_over, request.uses_feature_file).to_annotation()
    names_keys = request.labels or request.rules or request.taints
    replaces_group = not names_keys if policy.state == "absent" else policy.prune and (names_keys or request.facts)
    with contextlib.suppress(DamagedFileError):
        if not replaces_group or policy.group not in (TEMPLATE_FORMAT.loads(current).get("group"), ALL_GROUPS):
            return current
    return None


def _plan_update(labels: _EntryPlan, taints: _EntryPlan, request: DesiredLabels, policy: LabelPolicy) -> None:
    facts = request.facts
    desired = compose_labels(facts, request.rules, request.labels)
    # A scan that failed entirely yields neither labels nor facts.
    may_prune = policy.prune and (facts.get("complete", False) if facts else bool(desired))
    if request.uses_feature_file:
        desired = {key: value for key, value in desired.items() if not is_feature_file_key(key)}
    desired = {key: value for key, value in desired.items() if policy.is_writable(key)}
    group_keys = set(filter(policy.is_writable, labels.get_group_keys(policy.group)))
    managed = {key: labels.entries[key] for key in group_keys if key in labels.entries}
    writable = {key: value for key, value in desired.items() if key in labels.owners or key not in labels.entries}
    desired |= preserve_timestamps(writable if may_prune else {**managed, **writable}, managed, policy.timestamp_labels)
    desired_taints = {
        key: validate_label_value(validate_label_key(key.rpartition(":")[0]), value)
        for key, value in _index_taints(request.taints or []).items()
    }
    if facts and not facts.get("devices"):
        desired_taints = {}
    labels.set_entries(desired, policy.group, request.take_over)
    taints.set_entries(desired_taints, policy.group, request.take_over)
    labels.remove_managed_entries(
        {key for key, value in request.labels.items() if value is None and policy.is_writable(key)}
    )
    if may_prune:
        labels.remove_managed_entries(group_keys - desired.keys())
    if may_prune and request.taints is not None:
        taints.remove_managed_entries(taints.get_group_keys(policy.group) - desired_taints.keys())


def _plan_removal(labels: _EntryPlan, taints: _EntryPlan, request: DesiredLabels, policy: LabelPolicy) -> None:
    label_keys, taint_keys = {*request.labels, *request.rules}, set(_index_taints(request.taints or []))
    removes_group = not label_keys and not taint_keys
    labels.owners |= dict.fromkeys(label_keys & set(request.take_over), "")
    labels.conflicts = {key: labels.entries[key] for key in (label_keys & labels.entries.keys()) - labels.owners.keys()}
    labels.remove_managed_entries(labels.get_group_keys(policy.group) if removes_group else label_keys)
    taints.remove_managed_entries(taints.get_group_keys(policy.group) if removes_group else taint_keys)


def _index_taints(taints: list[dict[str, Any]]) -> Labels:
    """Return the value of each of `taints` by `key:effect`, the pair that identifies a taint."""
    return {
        f"{taint['key']}:{taint['effect']}": "" if taint.get("value") is None else taint["value"] for taint in taints
    }


def _build_taint_objects(entries: Labels, current_taints: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Convert `entries` to `spec.taints`. Other fields of `current_taints`, such as timeAdded, are preserved."""
    current_by_key = dict(zip(_index_taints(current_taints), current_taints))
    taints = []
    for key_and_effect, value in entries.items():
        key, _colon, effect = key_and_effect.rpartition(":")
        taints.append({**current_by_key.get(key_and_effect, {}), "key": key, "effect": effect, "value": value})
    return taints


def _format_entries(labels: Labels, taints: Labels) -> str:
    lines = [f"{key}={value}\n" for key, value in sorted(labels.items())]
    lines += [f"taint {key}={value}\n" for key, value in sorted(taints.items())]
    return "".join(lines)
