"""Verifies the stages that are visible through the API server, for all hosts of a cluster at once."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

from .._errors import AccelError
from .._kube.client import Client, KubeObject
from .._kube.node_resolver import NodeResolver
from .._kube.nodes import NodeResult, get_name, run_for_nodes
from .._kube.polling import poll_nodes
from .._kube.resources import parse_extended_resources
from .._problems.problem import Problem, ProblemDict
from .._registry.spec import VENDOR_SPECS
from .expectation import find_shortfalls
from .facts import VerificationFacts
from .labels import find_label_problems, list_presence_labels
from .names import filter_related_resources, is_accelerator, matches_vendor
from .node_state import find_cordon_problems, get_not_ready_reason
from .plugin import find_plugin_problems
from .pods import NodePods, list_node_pods
from .request import VerificationRequest
from .resource_slices import ResourceSlices
from .stages import has_blocking_error
from .test_pods import TestPod, plan_test_pods, run_test_pods


class NodeLookup(NodeResult, total=False):
    node: KubeObject


class VerificationResult(NodeResult, total=False):
    allocatable: dict[str, int]
    problems: list[ProblemDict]
    tests_passed: int


def verify_nodes(
    client: Client, requests: Sequence[VerificationRequest], *, check_mode: bool
) -> dict[str, VerificationResult]:
    """Verify each request's Node, and run its test pods unless `check_mode` is set.

    Plugins and labels are checked only if the facts have `kubelet`. Otherwise site.yml has just set them up.
    """
    lookups = poll_nodes(requests, partial(_look_up_nodes, client))
    detailed_lookups = (lookups[request.node] for request in requests if "kubelet" in request.facts)
    pods_by_node = list_node_pods(client, {get_name(lookup["node"]) for lookup in detailed_lookups if "node" in lookup})
    slices = ResourceSlices(client)
    test_pods: list[TestPod] = []

    def verify_node(request: VerificationRequest) -> VerificationResult:
        facts, lookup = request.facts, lookups[request.node]
        if not (node := lookup.get("node")):
            return {"problems": [Problem("node-not-found", lookup["msg"]).to_dict()] if facts["device_node"] else []}
        node_pods = None if pods_by_node is None else pods_by_node[get_name(node)]
        problems = [problem.to_dict() for problem in _find_node_problems(client, node, request, node_pods, slices)]
        settings = request.test_pod_settings
        if settings and facts["device_node"] and not check_mode and not has_blocking_error(facts, problems):
            try:
                test_pods.extend(plan_test_pods(request, settings, node, node_pods or NodePods()))
            except AccelError as error:
                fix = "Correct the variable that the message names."
                problems.append(Problem("test-pod-failed", str(error), fix).to_dict())
        return {"name": get_name(node), "allocatable": _get_resources(node, "allocatable"), "problems": problems}

    results = run_for_nodes(requests, verify_node)
    run_test_pods(client, test_pods)
    for test_pod in test_pods:
        result = results[test_pod.request_key]
        result["problems"] += [test_pod.problem.to_dict()] if test_pod.problem else []
        result["tests_passed"] = result.get("tests_passed", 0) + (not test_pod.problem)
    return results


def _look_up_nodes(client: Client, requests: list[VerificationRequest]) -> dict[str, NodeLookup]:
    """Find each request's Node. It is `waiting` while its status lags behind a healthy kubelet."""
    resolver = NodeResolver(client, requests)

    def look_up_node(request: VerificationRequest) -> NodeLookup:
        node, facts = resolver.find_node(request), request.facts
        is_starting = get_not_ready_reason(node) and "node-not-ready" not in facts["accept"]
        return {
            "node": node,
            "waiting": _is_kubelet_healthy(facts) and bool(is_starting or _find_mismatches(node, facts)),
        }

    return run_for_nodes(requests, look_up_node)


def _is_kubelet_healthy(facts: VerificationFacts) -> bool:
    has_all_devices = "kubelet" not in facts or not find_shortfalls(facts, facts["kubelet"]["resources"])
    return facts["device_node"] and has_all_devices and not has_blocking_error(facts)


def _find_node_problems(
    client: Client, node: KubeObject, request: VerificationRequest, node_pods: NodePods | None, slices: ResourceSlices
) -> Iterator[Problem]:
    facts = request.facts
    if not facts["device_node"]:
        yield from _find_vanished_devices(node, facts)
        return
    if reason := get_not_ready_reason(node):
        yield Problem("node-not-ready", reason)
    if _is_kubelet_healthy(facts) and (mismatches := _find_mismatches(node, facts)):
        yield Problem("allocatable-mismatch", f"Node {get_name(node)} advertises {'; '.join(mismatches)}")
    yield from find_cordon_problems(node)
    if "kubelet" not in facts:
        return
    if facts["kubelet"]["state"] == "live":
        plugin_pods = node_pods.plugin_pods if node_pods else []
        yield from find_plugin_problems(client, facts, plugin_pods, partial(slices.count_devices, get_name(node)))
    if not has_blocking_error(facts):
        yield from find_label_problems(node, request)
    if node_pods is None:
        yield Problem("pods-unseen", f"{client.server} refused to list pods")
    elif names := node_pods.rejected_pod_names:
        yield Problem("pods-rejected", f"{len(names)} with UnexpectedAdmissionError, such as {names[0]}")


def _get_resources(node: KubeObject, status_field: str) -> dict[str, int]:
    return parse_extended_resources(node.get("status", {}).get(status_field, {}))


def _find_mismatches(node: KubeObject, facts: VerificationFacts) -> list[str]:
    allocatable, capacity = _get_resources(node, "allocatable"), _get_resources(node, "capacity")
    if (shortfalls := find_shortfalls(facts, allocatable)) or facts["is_managed"] or facts["settings"]["expect"]:
        return shortfalls
    # Only the Capacity records how many devices a third-party plugin has listed.
    return [
        f"{count} {resource} of a Capacity of {capacity_count}: its plugin calls the others unhealthy"
        for resource, capacity_count in filter_related_resources(facts["resources"], capacity).items()
        if (count := allocatable.get(resource, 0)) < capacity_count and (count or not _is_withdrawn(resource, facts))
    ]


def _is_withdrawn(resource: str, facts: VerificationFacts) -> bool:
    """Return whether the plugin no longer serves `resource`, which stays in the Capacity for five more minutes.

    This is known only for a plugin that has one socket for each resource, named after the resource.
    """
    if "kubelet" not in facts:
        return False
    kubelet = facts["kubelet"]
    prefixes = [spec.plugin_socket_prefix for spec in VENDOR_SPECS.values() if spec.plugin_socket_prefix]

    def has_socket(name: str) -> bool:
        return any(kubelet["plugins"].get(f"{prefix}{name.partition('/')[2]}.sock") == "live" for prefix in prefixes)

    advertised = filter_related_resources([resource], kubelet["resources"])
    return bool(advertised) and all(map(has_socket, advertised)) and not has_socket(resource)


def _find_vanished_devices(node: KubeObject, facts: VerificationFacts) -> Iterator[Problem]:
    """Check a host without devices. Only its Node shows whether it has lost every card or never had any."""
    if any(problem["code"] == "not-ours" for problem in facts["problems"]) or facts["settings"]["vendors"]:
        return  # the Node may describe cards that the scan excludes
    stale_capacity = [
        f"{count} {resource}"
        for resource, count in _get_resources(node, "capacity").items()
        if count and is_accelerator(resource) and any(matches_vendor(vendor, resource) for vendor in VENDOR_SPECS)
    ]
    if stale_capacity:
        message = f"the Node has a Capacity of {', '.join(stale_capacity)}, and the PCI bus has no such card"
        fix = "Repair the node. If the cards were removed on purpose, remove their device plugin from it."
        yield Problem("count-dropped", message, fix)
    elif stale_labels := list_presence_labels(node):
        message = f"the Node has {', '.join(stale_labels)}, and the PCI bus has no accelerator"
        fix = "Repair the node. If it should have no accelerator, remove the label: kubectl label node NAME KEY-"
        yield Problem("label-wrong", message, fix)
