"""The status of a Node on which no agent reports, from its resources and labels."""

from __future__ import annotations

import functools
import re
from collections import Counter
from collections.abc import Iterator, Mapping

from .._kube.client import KubeObject
from .._kube.nodes import get_name
from .._kube.resources import get_allocatable_counts, parse_extended_resources
from .._labels import Labels
from .._model.device import CUSTOM_VENDOR
from .._problems.problem import Problem
from .._registry.spec import VENDOR_SPECS
from .labels import list_presence_labels
from .names import get_domain, is_accelerator, matches_vendor
from .node_status import NodeStatus
from .resource_slices import ResourceSlices

VENDOR_LABEL, MODEL_LABEL, COUNT_LABEL = "accel.node/vendor", "accel.node/model", "accel.node/count"
SHARED_SUFFIX = ".shared"
DRIVER_LABEL_PATTERN = re.compile(r"(?<!host-)driver[-.]?ver(sion)?(\.full)?$", re.IGNORECASE)
"""Matches the key under which each vendor's labeler publishes the driver's full version."""


def build_resource_status(node: KubeObject, slices: ResourceSlices) -> NodeStatus:
    """Return the status of `node`. It has no problem and no device if nothing shows an accelerator."""
    labels, presence_labels = node["metadata"].get("labels") or {}, list_presence_labels(node)
    capacity = parse_extended_resources(node.get("status", {}).get("capacity", {}))
    vendors = _find_accelerator_resources(capacity, labels, is_labeled=bool(presence_labels))
    if not vendors and not presence_labels:
        return NodeStatus("resources")
    capacity = {resource: capacity[resource] for resource in vendors if capacity[resource]}
    if not capacity:
        return _build_status_without_capacity(node, slices, [f"0 {name}" for name in vendors] + presence_labels)
    allocatable = get_allocatable_counts(node)
    allocatable = {resource: allocatable.get(resource, 0) for resource in capacity}
    status, model_counts = NodeStatus("resources", allocatable=allocatable), Counter[str]()
    for resource, count in capacity.items():
        replicas = _get_replica_count(resource, capacity, labels)
        status.healthy_count += allocatable[resource] // replicas
        model = labels.get(f"{resource.removesuffix(SHARED_SUFFIX)}.product") or labels.get(MODEL_LABEL)
        model_counts[model or vendors[resource]] += count // replicas
        if version := _find_driver_version(resource, labels):
            status.drivers[vendors[resource]] = version
    status.model_counts, status.total_count = dict(model_counts), sum(model_counts.values())
    status.problems = list(_find_capacity_problems(capacity, allocatable))
    key, labeled_count = _get_labeled_count(capacity, labels)
    if labeled_count > sum(capacity.values()):
        message = f"the label {key} is {labeled_count}, and the Node's Capacity is {sum(capacity.values())}"
        fix = "Run verify.yml on the node. If the cards were removed on purpose, have the label set again."
        status.problems.append(Problem("count-dropped", message, fix))
        status.total_count = labeled_count
    status.problems.append(Problem("health-unreported", "the counts are those of the Node's device plugin"))
    return status


@functools.cache
def _find_vendor(resource: str) -> str | None:
    for name, spec in VENDOR_SPECS.items():
        has_vendor_domain = get_domain(resource) in spec.resource_patterns
        if matches_vendor(name, resource) or (has_vendor_domain and is_accelerator(resource)):
            return name
    return None


def _find_accelerator_resources(capacity: Mapping[str, int], labels: Labels, *, is_labeled: bool) -> dict[str, str]:
    """Return the vendor of each accelerator in `capacity`.

    A name that is not one of a vendor's usual names counts only on a Node that `is_labeled` and has none of those.
    """
    vendors = {resource: vendor for resource in capacity if (vendor := _find_vendor(resource))}
    usual_vendors = {resource: vendor for resource, vendor in vendors.items() if is_accelerator(resource)}
    if not is_labeled or any(capacity[resource] for resource in usual_vendors):
        return usual_vendors
    if labels.get(VENDOR_LABEL) == CUSTOM_VENDOR:
        return dict.fromkeys(capacity, CUSTOM_VENDOR)
    return vendors


def _build_status_without_capacity(node: KubeObject, slices: ResourceSlices, evidence: list[str]) -> NodeStatus:
    counts = {vendor: sum(slices.count_devices(get_name(node), vendor).values()) for vendor in VENDOR_SPECS}
    if device_count := sum(counts.values()):
        return NodeStatus(
            "resources",
            [Problem("plugin-dra", f"its ResourceSlices list {device_count} devices")],
            healthy_count=device_count,
            total_count=device_count,
            model_counts={vendor: count for vendor, count in counts.items() if count},
        )
    message = f"the Node has {', '.join(evidence)}, and no device in its Capacity or in a readable ResourceSlice"
    return NodeStatus("resources", [Problem("plugin-missing", message)])


def _get_replica_count(resource: str, capacity: Mapping[str, int], labels: Labels) -> int:
    """Return how many times each device of `resource` is advertised, or 1 if no label says so."""
    if resource + SHARED_SUFFIX in capacity:  # the label describes the renamed devices
        return 1
    replicas = _parse_count_label(labels, f"{resource.removesuffix(SHARED_SUFFIX)}.replicas")
    return replicas if replicas and capacity[resource] % replicas == 0 else 1


def _get_labeled_count(capacity: Mapping[str, int], labels: Labels) -> tuple[str, int]:
    """Return the key and the value of the highest count label."""
    keys = (COUNT_LABEL, *(f"{resource}.count" for resource in capacity))
    return max(((key, _parse_count_label(labels, key)) for key in keys), key=lambda item: item[1])


def _parse_count_label(labels: Labels, key: str) -> int:
    return int(labels[key]) if labels.get(key, "").isdecimal() else 0


def _find_driver_version(resource: str, labels: Labels) -> str | None:
    prefix = f"{get_domain(resource)}/"
    keys = [key for key in labels if key.startswith(prefix)] or [key for key in labels if "/" not in key]
    return next((labels[key].removeprefix("v") for key in keys if DRIVER_LABEL_PATTERN.search(key)), None)


def _find_capacity_problems(capacity: Mapping[str, int], allocatable: Mapping[str, int]) -> Iterator[Problem]:
    for resource, count in capacity.items():
        if allocatable[resource] < count:
            message = f"{allocatable[resource]} {resource} of a Capacity of {count} are allocatable"
            fix = "Run verify.yml on the node. Its device plugin has stopped, or reports devices as unhealthy."
            yield Problem("allocatable-mismatch", message, fix)
