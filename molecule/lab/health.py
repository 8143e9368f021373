"""Reads what the agent publishes on its Node: the condition, the Events and the labels."""

from __future__ import annotations

from typing import Any

from . import cluster
from .settings import LabError
from .shell import wait_until

CONDITION_TYPE = "AcceleratorsHealthy"


def get_condition(node: str) -> dict[str, str]:
    """Return the condition of `node`, which is empty if it has none."""
    conditions = cluster.get_object("node", node)["status"].get("conditions", [])
    return next((condition for condition in conditions if condition["type"] == CONDITION_TYPE), {})


def wait_for_condition(node: str, status: str, *message_parts: str, timeout: float = 45) -> dict[str, str]:
    """Wait until the condition of `node` has `status`, and its message contains each of `message_parts`."""

    def get_matching_condition() -> dict[str, str]:
        condition = get_condition(node)
        if condition.get("status") != status or not all(part in condition["message"] for part in message_parts):
            raise LabError(f"the condition is {condition}")
        return condition

    return wait_until(f"{CONDITION_TYPE}={status} {message_parts} on {node}", get_matching_condition, timeout)


def list_events(object_name: str, reason: str) -> list[dict[str, Any]]:
    """Return the Events with `reason` on the Node or pod `object_name`, oldest first. Repeats are separate objects."""
    selector = f"--field-selector=involvedObject.name={object_name},reason={reason}"
    events = cluster.get_object("events", "--all-namespaces", selector)["items"]
    return sorted(events, key=lambda event: event["metadata"]["name"])


def wait_for_label(node: str, key: str, value: str | None, timeout: float = 45) -> None:
    """Wait until the label `key` of `node` is `value`. None means that it is absent."""

    def has_expected_value() -> bool:
        if (actual := cluster.get_labels(node).get(key)) != value:
            raise LabError(f"it is {actual}")
        return True

    wait_until(f"{key}={value} on {node}", has_expected_value, timeout)
