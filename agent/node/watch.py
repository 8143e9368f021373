"""Watches the one Node, so that the agent notices a new registration or template without polling."""

from __future__ import annotations

import random
import threading
import time
from collections.abc import Callable

from ...plugins.module_utils._errors import AccelError
from ...plugins.module_utils._node_metadata.health_report import HEALTH_ANNOTATION, find_condition, get_annotations
from ...plugins.module_utils._node_metadata.label_plan import OWNERSHIP_ANNOTATION
from ...plugins.module_utils._node_metadata.label_template import TEMPLATE_ANNOTATION
from .api_client import KubeObject
from .backoff import Backoff
from .condition import Condition
from .own_node import NODES_PATH, OwnNode

WATCH_DURATIONS = (600, 1200)
"""The range of seconds after which the server ends a watch."""
MIN_STABLE_SECONDS = 60
"""A watch that ends sooner counts as a failure for the backoff."""


class NodeWatch:
    def __init__(self, own_node: OwnNode, on_change: Callable[[], None]) -> None:
        self._own_node, self._on_change = own_node, on_change
        self._stopped = threading.Event()
        self.change_count = 0
        self.error: str | None = None

    def start(self) -> None:
        threading.Thread(target=self._run, name="node-watch", daemon=True).start()

    def stop(self) -> None:
        """The thread ends with the next watch event."""
        self._stopped.set()

    def _run(self) -> None:
        backoff = Backoff()
        while True:
            start_time = time.monotonic()
            try:
                self._follow_events()
            except Exception as error:  # no response may end this thread
                self.error = str(error) if isinstance(error, AccelError) else repr(error)
            if time.monotonic() - start_time > MIN_STABLE_SECONDS:
                backoff.reset()
            if self._stopped.wait(backoff.compute_next_delay()):
                return

    def _follow_events(self) -> None:
        previous, duration = None, random.randint(*WATCH_DURATIONS)
        for event in self._own_node.client.watch_object(NODES_PATH, self._own_node.config.name, duration):
            if self._stopped.is_set():
                return
            self.error = None
            if (fields := (event["type"] == "DELETED", _select_fields(event["object"]))) != previous:
                previous = fields
                self.change_count += 1
                self._on_change()


def _select_fields(node: KubeObject) -> list[object]:
    """Return the fields that the agent reads, so that the kubelet's own status updates cause no request."""
    return [
        node["metadata"]["uid"],
        node["metadata"].get("labels"),
        node.get("status", {}).get("nodeInfo"),
        Condition.from_dict(find_condition(node) or {}),
        *map(get_annotations(node).get, (HEALTH_ANNOTATION, OWNERSHIP_ANNOTATION, TEMPLATE_ANNOTATION)),
    ]
