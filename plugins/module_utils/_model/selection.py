"""Selects devices by a JMESPath condition.

Only the controller and the agent have jmespath. A module on a node returns its candidate devices, and its action
plugin calls it again with the ids that match.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from .._errors import AccelError
from .._jmespath import load_jmespath
from .device import Device

SELECTABLE_FACTS = ("id", "vendor", "model", "memory_mib", "pci", "numa", "driver", "parent")
"""The facts of a device that depend on neither its health nor the sharing rules."""
SELECTED_OPTION: dict[str, Any] = {"selected": {"type": "dict"}}
SYNTAX_HINT = "Write a condition on one device, with text in '' and numbers in ``: model == 'Tesla T4' && numa == `0`"

SelectedDevices = Mapping[str, list[str]]
"""Maps each condition to the ids of the devices that match it."""


def build_request(conditions: Iterable[str], devices: Iterable[Device]) -> dict[str, Any]:
    """Return the module result that asks the action plugin to evaluate `conditions` on `devices`."""
    candidates = [_get_selectable_facts(device) for device in devices]
    return {"to_select": {"conditions": list(conditions), "candidates": candidates}}


def evaluate_conditions(conditions: list[str], candidates: list[dict[str, Any]]) -> SelectedDevices:
    for condition in conditions:
        _evaluate_condition(condition, dict.fromkeys(SELECTABLE_FACTS))  # raises even if there are no candidates
    return {
        condition: [candidate["id"] for candidate in candidates if _evaluate_condition(condition, candidate)]
        for condition in conditions
    }


def is_selected(condition: str | None, device: Device, selected: SelectedDevices | None) -> bool:
    """Return whether `device` matches `condition`. It is looked up in `selected`, or evaluated if that is None."""
    if condition is None:
        return True
    if selected is None:
        return _evaluate_condition(condition, _get_selectable_facts(device))
    return device.id in selected.get(condition, [])


def _get_selectable_facts(device: Device) -> dict[str, Any]:
    facts: Mapping[str, object] = device.to_dict()
    return {name: facts[name] for name in SELECTABLE_FACTS}


def _evaluate_condition(condition: str, facts: Mapping[str, Any]) -> bool:
    jmespath = load_jmespath()
    try:
        expression = jmespath.compile(condition)
        tree: Any = expression.parsed
        if unknown := set(_list_field_names(tree)) - set(SELECTABLE_FACTS):
            raise ValueError(f"a device has no {min(unknown)!r}, only {', '.join(SELECTABLE_FACTS)}")
        if tree["type"] == "filter_projection":
            raise ValueError("it filters a list")
        result = expression.search(facts)
        if not isinstance(result, bool) and result is not None:
            raise ValueError(f"it gives {result!r}, not true or false")
    except (ValueError, TypeError) as error:
        if isinstance(error, jmespath.exceptions.JMESPathTypeError) and error.current_value is None:
            return False  # contains() on a fact that is null
        raise AccelError(f"select {condition!r} is not usable: {str(error).splitlines()[0]}. {SYNTAX_HINT}") from error
    return bool(result)


def _list_field_names(node: Any) -> Iterator[str]:
    if isinstance(node, dict):
        if node["type"] == "field":
            yield node["value"]
        for child in node["children"]:
            yield from _list_field_names(child)
