"""Keeps the Node's labels current, from the template that the gfd role has recorded on the Node.

Labels are written when their values for this hardware change, and when the Node is new. A change by another writer is
reverted only after DRIFT_TIMEOUT, so the agent never races with a playbook whose scan is more recent.
"""

from __future__ import annotations

import re
from typing import Any

from ...plugins.module_utils._errors import AccelError
from ...plugins.module_utils._host import Host
from ...plugins.module_utils._labels import Labels, compose_labels
from ...plugins.module_utils._merge import merge_mappings
from ...plugins.module_utils._node_metadata.health_report import get_annotations
from ...plugins.module_utils._node_metadata.label_plan import DesiredLabels, LabelPolicy, plan_label_changes
from ...plugins.module_utils._node_metadata.label_template import TEMPLATE_ANNOTATION, LabelTemplate
from ...plugins.module_utils._registry.spec import TIMESTAMP_LABELS
from ..snapshot import DeviceSnapshot
from .api_client import KubeObject
from .own_node import OwnNode
from .record import NodeRecord, read_record, write_record

DRIFT_TIMEOUT = 300
RESTRICTED_KEY_PATTERN = re.compile(r"(?!([^/]*\.)?(node|kubelet)\.kubernetes\.io/)([^/]*\.)?(kubernetes|k8s)\.io/")
"""The domains that NodeRestriction reserves. One such key would make it reject the whole patch."""


class LabelUpdater:
    def __init__(self, host: Host, own_node: OwnNode) -> None:
        self._host, self._own_node = host, own_node
        self._stored_record = read_record(host)
        self._record = (self._stored_record or NodeRecord(own_node.config))._replace(config=own_node.config)
        self._applied: tuple[str, Labels | None] | None = None
        """The Node's uid and the labels at the last update."""
        self.drift_deadline = float("inf")

    def compute_labels(self, snapshot: DeviceSnapshot) -> Labels | None:
        """Return the labels for `snapshot` without timestamps, or None if there are none to write. Sends nothing."""
        try:
            return _compute_labels(self._record.label_template, snapshot)
        except AccelError:  # update_labels reports it
            return None

    def update_labels(self, node: KubeObject, snapshot: DeviceSnapshot, now: float) -> None:
        try:
            node = self._own_node.patch_node(node, lambda current: self._build_patch(current, snapshot, now))
            self._record = self._record._replace(uid=node["metadata"]["uid"])
            self._applied = node["metadata"]["uid"], self.compute_labels(snapshot)
            if self.drift_deadline <= now:
                self.drift_deadline = float("inf")
        finally:
            if self._record != self._stored_record:
                write_record(self._host, self._record)
                self._stored_record = self._record

    def _adopt_template(self, node: KubeObject) -> None:
        """Only a new Node gets the recorded template back. On the same Node, a playbook has removed it."""
        template, uid = get_annotations(node).get(TEMPLATE_ANNOTATION), node["metadata"]["uid"]
        if template or uid == self._record.uid:
            self._record = self._record._replace(uid=uid, label_template=template)

    def _build_patch(self, node: KubeObject, snapshot: DeviceSnapshot, now: float) -> KubeObject:
        self._adopt_template(node)
        text = self._record.label_template
        patch: KubeObject = {}
        labels = _compute_labels(text, snapshot)
        if text and labels is not None:
            template = LabelTemplate.from_annotation(text)
            policy = LabelPolicy("present", template.group, True, TIMESTAMP_LABELS, RESTRICTED_KEY_PATTERN)
            desired = DesiredLabels(
                template.labels,
                _build_facts(snapshot),
                template.rules,
                take_over=template.take_over,
                uses_feature_file=template.uses_feature_file,
            )
            patch = plan_label_changes(node, desired, policy).patch
        if patch and self._applied == (node["metadata"]["uid"], labels):
            self.drift_deadline = min(self.drift_deadline, now + DRIFT_TIMEOUT)
            return patch if self.drift_deadline <= now else {}
        self.drift_deadline = float("inf")
        if text and TEMPLATE_ANNOTATION not in get_annotations(node):
            return merge_mappings(patch, {"metadata": {"annotations": {TEMPLATE_ANNOTATION: text}}})
        return patch


def _build_facts(snapshot: DeviceSnapshot) -> dict[str, Any]:
    """While cached output masks a failing tool, a playbook's scan would be incomplete, and would remove no label."""
    is_complete = not any(problem.problem_type.makes_scan_incomplete for problem in snapshot.problems)
    return {**snapshot.scan_result.to_dict(), "complete": is_complete}


def _compute_labels(template_text: str | None, snapshot: DeviceSnapshot) -> Labels | None:
    if not template_text or snapshot.has_failed or not snapshot.scan_result.is_complete:
        return None
    template = LabelTemplate.from_annotation(template_text)
    if template.settings_digest != snapshot.config.settings_digest:
        return None
    labels = compose_labels(_build_facts(snapshot), template.rules, template.labels)
    return {key: value for key, value in labels.items() if key not in TIMESTAMP_LABELS.keys}
