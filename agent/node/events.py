"""Creates Events for changes of health, on the Node and on the pods that hold an affected device."""

from __future__ import annotations

import logging
import time
from collections import deque
from collections.abc import Callable, Iterator
from http import HTTPStatus
from typing import NamedTuple

from ...plugins.module_utils._errors import AccelError
from ...plugins.module_utils._kubelet.pod_resources import DeviceAllocation
from ...plugins.module_utils._node_metadata.health_report import HealthReport
from .api_client import CLIENT_NAME, ApiClient, ApiError, KubeObject
from .condition import MISSING_DEVICE_CODES
from .own_node import format_time
from .report import Card, group_by_card, truncate_text

UNHEALTHY, DEGRADED, RECOVERED = "AcceleratorUnhealthy", "AcceleratorDegraded", "AcceleratorRecovered"
MAX_EVENT_BYTES = 1024
MAX_QUEUE_LENGTH = 512
MAX_NAME_PREFIX_LENGTH = 230
RETRIED_CLIENT_ERRORS = (HTTPStatus.UNAUTHORIZED, HTTPStatus.TOO_MANY_REQUESTS)
UNLISTED_FAULT_KEY = ("device-unlisted", None)
"""A card that has returned to the bus has this fault until the vendor's tool has been queried again."""
log = logging.getLogger(__name__)


class HealthChange(NamedTuple):
    reason: str
    message: str
    device_ids: frozenset[str] = frozenset()
    """The pods that hold one of these get the Event too."""


class QueuedEvent(NamedTuple):
    change: HealthChange
    time_ns: int
    """Also part of the Event's name, so that a repeated request creates no duplicate."""
    pod: str | None
    """`namespace/name`, or None for the Node."""


def list_health_changes(previous: HealthReport | None, current: HealthReport) -> Iterator[HealthChange]:
    previous_cards, cards = group_by_card(previous) if previous else {}, group_by_card(current)
    # A card's key is its address, which is unknown while the vendor's tool does not list it.
    previous_cards_by_id = {device["id"]: card for card in previous_cards.values() for device in card.devices}
    for key, card in cards.items():
        before = previous_cards.get(key) or previous_cards_by_id.get(card.devices[0]["id"], Card([], []))
        new_errors = _get_fault_keys(card, "error") - _get_fault_keys(before, "error")
        if before.list_faults("error"):
            new_errors.discard(UNLISTED_FAULT_KEY)
        if new_errors:
            unhealthy_ids = frozenset(device["id"] for device in card.devices if device["health"] != "healthy")
            yield HealthChange(UNHEALTHY, card.format_faults("error"), unhealthy_ids)
        elif (before.list_faults("error") and not card.list_faults("error")) or (before.faults and not card.faults):
            yield HealthChange(RECOVERED, f"{card.format_name()} is healthy again.")
        if _get_fault_keys(card, "warning") - _get_fault_keys(before, "warning"):
            yield HealthChange(DEGRADED, card.format_faults("warning"))
    if not any(card.list_faults("error") for card in (*cards.values(), *previous_cards.values())):
        shortfall, previous_shortfall = _find_shortfall(current), previous and _find_shortfall(previous)
        if shortfall and shortfall != previous_shortfall:
            yield HealthChange(UNHEALTHY, shortfall)
        elif previous_shortfall and not shortfall:
            yield HealthChange(RECOVERED, "The node has the expected number of devices again.")


class EventQueue:
    def __init__(
        self, client: ApiClient, node_name: str, list_allocations: Callable[[], list[DeviceAllocation]]
    ) -> None:
        self._client, self._node_name, self._list_allocations = client, node_name, list_allocations
        self._queue: deque[QueuedEvent] = deque(maxlen=MAX_QUEUE_LENGTH)

    @property
    def is_empty(self) -> bool:
        return not self._queue

    def add_changes(self, changes: list[HealthChange]) -> None:
        self._queue += [QueuedEvent(change, time.time_ns() + index, None) for index, change in enumerate(changes)]
        try:
            allocations = self._list_allocations() if any(change.device_ids for change in changes) else []
        except (AccelError, OSError) as error:
            log.warning("no Events are created on pods: %s", error)
            return
        for index, change in enumerate(changes):
            pods = {item.pod for item in allocations if item.device_id in change.device_ids and "/" in item.pod}
            self._queue += [QueuedEvent(change, time.time_ns() + index, pod) for pod in sorted(pods)]

    def send_next_event(self) -> None:
        """Raise AccelError, and keep the Event, if a later attempt can succeed."""
        try:
            self._create_event(self._queue[0])
        except ApiError as error:
            if not HTTPStatus.BAD_REQUEST <= error.status < HTTPStatus.INTERNAL_SERVER_ERROR:
                raise
            if error.status in RETRIED_CLIENT_ERRORS:
                raise
            if error.status not in (HTTPStatus.CONFLICT, HTTPStatus.NOT_FOUND):
                log.warning("an Event is dropped: %s", error)
        self._queue.popleft()

    def _create_event(self, event: QueuedEvent) -> None:
        subject, timestamp = self._build_reference(event.pod), format_time(event.time_ns / 1e9)
        name = f"{subject['name'][:MAX_NAME_PREFIX_LENGTH].rstrip('.-')}.{event.time_ns:x}"
        body = {
            "metadata": {"name": name},
            "involvedObject": subject,
            "type": "Normal" if event.change.reason == RECOVERED else "Warning",
            "reason": event.change.reason,
            "message": truncate_text(event.change.message, MAX_EVENT_BYTES),
            "source": {"component": CLIENT_NAME, "host": self._node_name},
            "firstTimestamp": timestamp,
            "lastTimestamp": timestamp,
            "count": 1,
        }
        self._client.send_request("POST", f"/api/v1/namespaces/{subject.get('namespace', 'default')}/events", body)

    def _build_reference(self, pod: str | None) -> KubeObject:
        """`kubectl describe` finds Events by uid. For a Node it searches the name as the uid, as the kubelet writes."""
        if not pod:
            return {"apiVersion": "v1", "kind": "Node", "name": self._node_name, "uid": self._node_name}
        namespace, _slash, name = pod.partition("/")
        uid = self._client.send_request("GET", f"/api/v1/namespaces/{namespace}/pods/{name}")["metadata"]["uid"]
        return {"apiVersion": "v1", "kind": "Pod", "namespace": namespace, "name": name, "uid": uid}


def _get_fault_keys(card: Card, severity: str) -> set[tuple[str, int | None]]:
    """A fault whose message alone has changed is not a new one."""
    return {(fault["code"], fault["error_number"]) for fault in card.list_faults(severity)}


def _find_shortfall(report: HealthReport) -> str | None:
    return next((problem["message"] for problem in report["problems"] if problem["code"] in MISSING_DEVICE_CODES), None)
