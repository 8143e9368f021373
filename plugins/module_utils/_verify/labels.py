"""Verifies the stage `labels`: whether the Node's labels agree with the scan."""

from __future__ import annotations

from collections.abc import Iterator

from .._errors import AccelError
from .._kube.client import KubeObject
from .._labels import PRESENCE_LABEL, Labels, compose_labels
from .._model.facts import is_partitioned
from .._node_metadata.label_plan import OwnershipRecord
from .._problems.problem import Problem
from .._registry.spec import TIMESTAMP_LABELS, VENDOR_SPECS
from .facts import VerificationFacts
from .names import matches_vendor
from .request import VerificationRequest

PLUGIN_SELECTOR_LABELS = ("accelerator",)
"""Vendors' plugins select nodes by these."""
PRESENCE_LABELS = (PRESENCE_LABEL, *(key for spec in VENDOR_SPECS.values() for key in spec.presence_labels))
PARTITION_MARKERS = [spec.partition_product_marker for spec in VENDOR_SPECS.values() if spec.partition_product_marker]
MAX_LISTED_LABELS = 4


def find_label_problems(node: KubeObject, request: VerificationRequest) -> Iterator[Problem]:
    labels, facts = node["metadata"].get("labels") or {}, request.facts
    try:
        managed_keys = OwnershipRecord.from_node(node).labels.keys()
        desired_labels = compose_labels(facts, request.label_rules, request.labels)
    except AccelError as error:
        yield Problem("label-wrong", str(error), "Correct the label, rule or annotation that the message names.")
        return
    differences = [
        f"{key} is {labels.get(key, 'gone')}, not {value}"
        for key, value in desired_labels.items()
        if key in managed_keys and labels.get(key) != value and key not in TIMESTAMP_LABELS.keys
    ]
    if differences:
        yield Problem("label-wrong", _join_truncated(differences), "Run site.yml, which sets these labels again.")
    if excesses := [
        excess for key in labels.keys() - managed_keys if (excess := _check_count_label(key, labels, facts))
    ]:
        fix = "If a card is missing, repair the node. Otherwise restart the labeller that set the label, or remove it."
        yield Problem("label-wrong", _join_truncated(excesses), fix)
    # Third-party labellers differ in what they set.
    required_keys = desired_labels.keys() if facts["has_agent"] else desired_labels.keys() & PLUGIN_SELECTOR_LABELS
    if missing_keys := sorted(required_keys - labels.keys() - managed_keys):
        message = f"the Node has no {_join_truncated(missing_keys)}"
        yield Problem("label-missing", message, "Run site.yml." if facts["has_agent"] else None)


def list_presence_labels(node: KubeObject) -> list[str]:
    """Return the labels of `node` which say that it has an accelerator."""
    labels = node["metadata"].get("labels") or {}
    return [f"{key}=true" for key in PRESENCE_LABELS if labels.get(key) == "true"]


def _check_count_label(key: str, labels: Labels, facts: VerificationFacts) -> str | None:
    """Describe an unmanaged count label that exceeds the cards. It may count one model only, or partitions."""
    if not (key.endswith(".count") and key in facts["labels"] and labels[key].isdecimal()):
        return None
    devices = [device for device in facts["devices"] if matches_vendor(device["vendor"], key)] or facts["devices"]
    # With the driver in a container, only the product label shows that the cards are partitioned.
    product = labels.get(key.replace(".count", ".product"), "")
    has_partitions = any(map(is_partitioned, devices)) or any(marker in product for marker in PARTITION_MARKERS)
    if int(labels[key]) > len(devices) and not has_partitions:
        return f"{key} is {labels[key]}, and the node has {len(devices)} cards"
    return None


def _join_truncated(items: list[str]) -> str:
    suffix = f"; and {len(items) - MAX_LISTED_LABELS} more" if len(items) > MAX_LISTED_LABELS else ""
    return "; ".join(items[:MAX_LISTED_LABELS]) + suffix
