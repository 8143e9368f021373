"""Runs test pods: one with a device for each resource, and one that requests no device and must see none."""

from __future__ import annotations

import contextlib
import secrets
import shlex
import time
from collections import defaultdict
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from .._daemonsets.images import PROBE_IMAGE_NAME, resolve_image
from .._errors import AccelError
from .._kube import pod_status
from .._kube.client import MAX_WORKERS, ApiError, Client, KubeObject
from .._kube.nodes import get_name
from .._kube.polling import sleep_between_rounds
from .._kube.resources import parse_extended_resources
from .._model.facts import DeviceFacts
from .._problems.problem import Problem
from .._registry.spec import VENDOR_SPECS
from .._wait import poll_while
from .facts import get_hardware_vendor
from .names import filter_related_resources, get_domain
from .pods import TERMINAL_PHASES, NodePods, is_image_unavailable
from .request import TestPodSettings, VerificationRequest
from .test_pod_fixes import get_pod_fix, get_request_fix

RUN_LABEL = "accel.node/test-run"
VISIBLE_DEVICES_ENV = [
    {"name": name, "value": value} for spec in VENDOR_SPECS.values() for name, value in spec.visible_devices_env.items()
]
"""Many images set these variables, and a vendor's runtime then injects devices that the pod did not request."""
OPEN_DEVICE_SCRIPT = """\
for node; do
  [ -c "$node" ] || continue
  seen=yes
  case $( (exec 3<>"$node") 2>&1) in *denied* | *permitted*)
    echo "user $(id -u) may not open $(ls -ln "$node"); pods need its group in supplementalGroups"; exit 1
  esac
done
[ "$seen" ] || { echo "the pod has no device node"; exit 1; }
"""
NO_DEVICE_SCRIPT = 'for node; do [ -c "$node" ] && echo "it has $node" && status=3; done; exit "${status:-0}"'
DEVICE_VISIBLE_EXIT_CODE = 3
NOBODY_ID = 65534
DELETION_TIMEOUT = 30
DELETION_POLL_INTERVAL = 0.5


@dataclass
class TestPod:
    request_key: str
    """The `node` of the request that the pod belongs to."""
    resource: str | None
    settings: TestPodSettings
    spec: KubeObject
    problem: Problem | None = None


def plan_test_pods(
    request: VerificationRequest, settings: TestPodSettings, node: KubeObject, node_pods: NodePods
) -> list[TestPod]:
    """Return the test pods for `node`. One whose devices are all allocated already has its problem, and is not run."""
    devices = request.facts["devices"]
    allocatable = {
        name: count for name, count in parse_extended_resources(node["status"]["allocatable"]).items() if count
    }
    device_paths = sorted({path for device in devices for path in (*device["nodes"], *device["node_aliases"].values())})

    def create_test_pod(resource: str | None, container: KubeObject) -> TestPod:
        return TestPod(request.node, resource, settings, _build_pod_spec(get_name(node), resource, container, settings))

    def get_image(name: str) -> str:
        return resolve_image(name, settings.images, settings.registry)

    def build_probe_container(script: str) -> KubeObject:
        return {"image": get_image(PROBE_IMAGE_NAME), "command": ["sh", "-c", script, "probe", *device_paths]}

    test_pods = [create_test_pod(None, {**build_probe_container(NO_DEVICE_SCRIPT), "env": VISIBLE_DEVICES_ENV})]
    for resource, vendor in _select_resources(devices, allocatable, request.facts["settings"]["expect"]).items():
        if settings.image:
            container: KubeObject = {"image": settings.image}
        elif vendor in VENDOR_SPECS and (vendor_image := VENDOR_SPECS[vendor].test_image):
            container = {"image": get_image(vendor_image)}
        else:
            container = build_probe_container(OPEN_DEVICE_SCRIPT)
        if settings.command:
            container["command"] = _split_command(settings.command)
        test_pod = create_test_pod(resource, container)
        if node_pods.allocated_counts[resource] >= allocatable[resource]:
            test_pod.problem = _create_skipped_problem(resource)
        test_pods.append(test_pod)
    return test_pods


def _split_command(command: Any) -> list[str]:
    try:
        return [*map(str, command)] if isinstance(command, list) else shlex.split(str(command))
    except ValueError as error:
        raise AccelError(f"accel_test_command cannot be split into words: {error}.") from error


def _select_resources(
    devices: list[DeviceFacts], allocatable: dict[str, int], expected_resources: Collection[str]
) -> dict[str, str]:
    """Return the vendor of each resource to test. If a plugin uses its own names, only one of them is tested."""
    vendors_by_resource = {}
    for device in devices:
        scanned = device["resource"]
        candidates = [scanned, *(name for name in expected_resources if get_domain(name) == get_domain(scanned))]
        related = filter_related_resources(candidates, allocatable)
        if resource := scanned if scanned in allocatable else min(related, default=None):
            vendors_by_resource[resource] = get_hardware_vendor(device)
    return vendors_by_resource


def _create_skipped_problem(resource: str) -> Problem:
    return Problem("test-pod-skipped", f"every {resource} is in use")


def _build_pod_spec(
    node_name: str, resource: str | None, container: KubeObject, settings: TestPodSettings
) -> KubeObject:
    """Use an affinity and not `nodeName`, because only the scheduler knows whether a device is reserved for a pod."""
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node_name]}]}
    security_context = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    resources = {"limits": {resource: "1"}} if resource else {}
    return {
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}},
        "tolerations": [{"operator": "Exists"}],
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": 1,
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "runtimeClassName": resource and (settings.runtime_class or None),
        "imagePullSecrets": [{"name": name} for name in settings.pull_secrets],
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": NOBODY_ID,
            "runAsGroup": NOBODY_ID,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "containers": [{"name": "test", **container, "resources": resources, "securityContext": security_context}],
    }


def run_test_pods(client: Client, test_pods: list[TestPod]) -> None:
    """Run those `test_pods` that have no problem yet, and set the problem of each that does not pass."""
    pods_by_namespace = defaultdict(list)
    for test_pod in test_pods:
        if not test_pod.problem:
            pods_by_namespace[test_pod.settings.namespace].append(test_pod)
    for namespace, batch in pods_by_namespace.items():
        _PodBatch(client, namespace, batch).run_pods()


class _PodBatch:
    """The test pods of one namespace."""

    def __init__(self, client: Client, namespace: str, test_pods: list[TestPod]) -> None:
        self._client, self._name = client, f"accel-test-{secrets.token_hex(4)}"
        self._pods_path = f"/api/v1/namespaces/{namespace}/pods"
        self._jobs_path = f"/apis/batch/v1/namespaces/{namespace}/jobs"
        self._pending = {f"{self._name}-{index}": test_pod for index, test_pod in enumerate(test_pods)}
        self._timeout = max(test_pod.settings.timeout for test_pod in test_pods)

    def run_pods(self) -> None:
        try:
            owner_reference = self._create_owner_job()
            try:
                with ThreadPoolExecutor(MAX_WORKERS) as pool:
                    list(pool.map(lambda name: self._create_pod(name, owner_reference), list(self._pending)))
                self._wait_for_pods()
            finally:
                self._delete_pods()
        except AccelError as error:
            for test_pod in self._pending.values():
                test_pod.problem = Problem("test-pod-failed", str(error), get_request_fix(error))

    def _create_owner_job(self) -> KubeObject:
        """Create a Job that runs nothing and expires, so that the cluster deletes the pods if this run is killed."""
        spec = {
            "parallelism": 0,
            "activeDeadlineSeconds": int(self._timeout) + DELETION_TIMEOUT + len(self._pending) // MAX_WORKERS,
            "ttlSecondsAfterFinished": 0,
            "template": {"spec": next(iter(self._pending.values())).spec},
        }
        job = self._client.send_request("POST", self._jobs_path, {"metadata": {"name": self._name}, "spec": spec})
        return {"apiVersion": "batch/v1", "kind": "Job", "name": self._name, "uid": job["metadata"]["uid"]}

    def _create_pod(self, name: str, owner_reference: KubeObject) -> None:
        metadata = {"name": name, "labels": {RUN_LABEL: self._name}, "ownerReferences": [owner_reference]}
        try:
            self._client.send_request("POST", self._pods_path, {"metadata": metadata, "spec": self._pending[name].spec})
        except ApiError as error:
            self._pending.pop(name).problem = Problem("test-pod-failed", str(error), get_request_fix(error))

    def _list_pods(self) -> list[KubeObject]:
        return list(self._client.list_objects(self._pods_path, labelSelector=f"{RUN_LABEL}={self._name}"))

    def _wait_for_pods(self) -> None:
        deadline = time.monotonic() + self._timeout
        while self._pending:
            sleep_between_rounds(len(self._pending))
            has_timed_out = time.monotonic() > deadline
            for pod in self._list_pods():
                if pod["metadata"]["name"] in self._pending and (has_timed_out or _has_final_state(pod)):
                    test_pod = self._pending.pop(pod["metadata"]["name"])
                    test_pod.problem = self._evaluate_pod(test_pod, pod)
            if has_timed_out and self._pending:
                raise AccelError("the test pod was deleted before it had ended")

    def _evaluate_pod(self, test_pod: TestPod, pod: KubeObject) -> Problem | None:
        resource = test_pod.resource
        if pod["status"]["phase"] == "Succeeded":
            return None
        if resource and f"Insufficient {resource}" in pod_status.describe_pod_state(pod):
            return _create_skipped_problem(resource)
        description = pod_status.describe_pod(self._client, pod)
        states = (status["state"] for status in pod["status"].get("containerStatuses", []))
        if not resource and DEVICE_VISIBLE_EXIT_CODE in (
            state.get("terminated", {}).get("exitCode") for state in states
        ):
            return Problem("test-pod-sees-devices", description)
        image_variable = "accel_test_image" if resource and test_pod.settings.image else "accel_images"
        message = f"with {f'1 {resource}' if resource else 'no device'}: {description}"
        return Problem("test-pod-failed", message, get_pod_fix(pod, image_variable=image_variable))

    def _delete_pods(self) -> None:
        """Delete the pods, and wait until their devices are free. After an error, the Job's expiry deletes them."""
        with contextlib.suppress(ApiError):
            self._client.send_request("DELETE", self._pods_path, labelSelector=f"{RUN_LABEL}={self._name}")
        with contextlib.suppress(ApiError):
            self._client.send_request("DELETE", f"{self._jobs_path}/{self._name}", propagationPolicy="Background")
            poll_while(self._list_pods, DELETION_TIMEOUT, DELETION_POLL_INTERVAL)


def _has_final_state(pod: KubeObject) -> bool:
    """Return whether `pod` has terminated, or cannot start because it lacks its image or other pods have the devices."""
    limits = parse_extended_resources(pod["spec"]["containers"][0]["resources"].get("limits", {}))
    lacks_devices = any(f"Insufficient {resource}" in pod_status.describe_pod_state(pod) for resource in limits)
    return pod["status"]["phase"] in TERMINAL_PHASES or is_image_unavailable(pod) or lacks_devices
