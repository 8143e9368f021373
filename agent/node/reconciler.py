"""Makes the Node's condition, annotation, labels and Events match a snapshot."""

from __future__ import annotations

import contextlib
import random
import time
from collections.abc import Callable
from datetime import datetime

from ...plugins.module_utils._agent.files import NodeConfig
from ...plugins.module_utils._files import DamagedFileError, NewerFormatError
from ...plugins.module_utils._host import Host
from ...plugins.module_utils._kubelet.kubelet import Kubelet
from ...plugins.module_utils._node_metadata.health_report import (
    HEALTH_ANNOTATION,
    HEARTBEAT_INTERVAL,
    HealthReport,
    find_condition,
    get_annotations,
    parse_report,
    serialize_report,
)
from ..snapshot import DeviceSnapshot
from .api_client import KubeObject
from .condition import STALLED_CONDITION, Condition, build_condition
from .events import EventQueue, list_health_changes
from .labels import LabelUpdater
from .own_node import STRATEGIC_MERGE_PATCH, OwnNode, build_status_patch
from .report import build_report

HEARTBEAT_JITTER = (2, 30)
"""Seconds added to the interval. The minimum covers the truncation of lastHeartbeatTime to whole seconds."""


class NodeReconciler:
    def __init__(self, host: Host, config: NodeConfig, clock: Callable[[], float] = time.time) -> None:
        """`clock` returns seconds since the epoch, because the time of the last heartbeat is read from the Node."""
        self.own_node, self._clock = OwnNode(host, config), clock
        self.events = EventQueue(self.own_node.client, config.name, lambda: Kubelet(host).list_allocations())
        self._labels = LabelUpdater(host, self.own_node)
        self._heartbeat_interval = HEARTBEAT_INTERVAL + random.uniform(*HEARTBEAT_JITTER)
        self._heartbeat_time = 0.0
        self._reported: tuple[str, HealthReport | None] | None = None
        """The Node's uid, and the last report for which Events were queued."""

    @property
    def is_update_due(self) -> bool:
        """Whether the Node needs a write even though nothing has changed."""
        return self._is_heartbeat_due(self._heartbeat_time) or self._clock() >= self._labels.drift_deadline

    def compute_signature(self, snapshot: DeviceSnapshot, *, is_stalled: bool) -> object:
        """Return a value that changes when `reconcile_node` would write something else. Sends no request."""
        return build_report(snapshot), self._labels.compute_labels(snapshot), is_stalled

    def reconcile_node(self, snapshot: DeviceSnapshot, *, is_stalled: bool = False) -> None:
        """Write the condition first, since it is the most urgent. Events are only queued."""
        report, node = build_report(snapshot), self.own_node.read_node()
        condition, annotation = STALLED_CONDITION if is_stalled else build_condition(report), serialize_report(report)
        self._reported = node["metadata"]["uid"], self._find_previous_report(node)

        def build_patch(current: KubeObject) -> KubeObject:
            stored = find_condition(current) or {}
            published = Condition.from_dict(stored), get_annotations(current).get(HEALTH_ANNOTATION)
            if published == (condition, annotation) and not self._is_heartbeat_due(_get_heartbeat_time(current)):
                return {}
            return build_status_patch(current, condition, annotation, self._clock())

        node = self.own_node.patch_node(node, build_patch, STRATEGIC_MERGE_PATCH)
        self._heartbeat_time = _get_heartbeat_time(node)
        changes = list(list_health_changes(self._reported[1], report))
        self._reported = node["metadata"]["uid"], report
        try:
            self._labels.update_labels(node, snapshot, self._clock())
        finally:
            self.events.add_changes(changes)

    def _is_heartbeat_due(self, heartbeat_time: float) -> bool:
        """A heartbeat in the future means that the clock was set back."""
        return not 0 <= self._clock() - heartbeat_time < self._heartbeat_interval

    def _find_previous_report(self, node: KubeObject) -> HealthReport | None:
        """After a restart the annotation is the previous report, so a standing fault gets no second Event."""
        if self._reported and self._reported[0] == node["metadata"]["uid"]:
            return self._reported[1]
        with contextlib.suppress(DamagedFileError, NewerFormatError):
            return parse_report(node)
        return None


def _get_heartbeat_time(node: KubeObject) -> float:
    timestamp = (find_condition(node) or {}).get("lastHeartbeatTime")
    return datetime.fromisoformat(timestamp.replace("Z", "+00:00")).timestamp() if timestamp else 0
