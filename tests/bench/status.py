"""status.yml beside kubectl, on 5,000 Nodes that are API objects only. Each is a copy of a lab node's Node."""

from __future__ import annotations

import hashlib
import json
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus

from ansible_collections.accel.k8s.plugins.module_utils._kube.client import MAX_WORKERS, ApiError, Client, KubeObject
from ansible_collections.accel.k8s.plugins.module_utils._kube.nodes import NODES_PATH
from ansible_collections.accel.k8s.plugins.module_utils._node_metadata.health_report import (
    HEALTH_ANNOTATION,
    find_condition,
    parse_report,
    serialize_report,
)
from lab.settings import KUBECONFIG, KUBERNETES, PROJECT, WORK_DIRECTORY, LabError
from lab.shell import report_progress
from measurement import (
    SMALLEST,
    Row,
    build_max_row,
    create_admin_client,
    format_durations,
    measure_command,
    measure_playbook,
    stop_controllers,
)

NODE_COUNT = 5000
FAULT_INTERVAL = 100
"""One Node in this many has a failed card."""
IMAGE_COUNT = 20
REPORT_PATH = WORK_DIRECTORY / "status.html"


def measure() -> Iterator[Row]:
    stop_controllers()
    client = create_admin_client()
    template = client.send_request("GET", f"{NODES_PATH}/{SMALLEST}")
    with report_progress(f"writing {NODE_COUNT} Nodes"), ThreadPoolExecutor(MAX_WORKERS) as pool:
        list(pool.map(lambda number: _write_node(client, build_node(template, number)), range(1, NODE_COUNT + 1)))
    node_bytes = len(json.dumps(client.send_request("GET", f"{NODES_PATH}/node-0001"), separators=(",", ":")))
    kubectl_arguments = (f"--kubeconfig={KUBECONFIG}", "get", "nodes", "--output=json")
    # status.yml runs first, so that only kubectl can benefit from the server's caches.
    status = measure_playbook(
        PROJECT / "status.yml", f"--extra-vars=accel_report_path={REPORT_PATH}", expected_status=2
    )
    kubectl = measure_command("kubectl", KUBERNETES / "bin/kubectl", *kubectl_arguments)
    if f">{NODE_COUNT // FAULT_INTERVAL} of " not in REPORT_PATH.read_text():
        raise LabError(f"{REPORT_PATH} does not show {NODE_COUNT // FAULT_INTERVAL} faulty Nodes")
    basis = f"{format_durations(status, kubectl)}; {status.megabytes:.0f} MB; {node_bytes / 1000:.0f} kB for each Node"
    yield build_max_row("status.yml, 5,000 Nodes: times kubectl get nodes", status.seconds / kubectl.seconds, 3, basis)


def build_node(template: KubeObject, number: int) -> KubeObject:
    """Return a copy of `template` with a name and devices of its own, and the images of a node in use."""
    node, name = json.loads(json.dumps(template)), f"node-{number:04}"
    report, condition = parse_report(node), find_condition(node)
    if not report or not condition:
        raise LabError(f"the agent on {SMALLEST} has not reported. Run the part `agent` first.")
    for index, device in enumerate(report["devices"]):
        device["id"], device["serial"] = f"{device['id'][:-5]}{number:04}{index}", f"16500000{number:04}{index}"
    condition["lastHeartbeatTime"] = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    if number % FAULT_INTERVAL == 0:
        device = report["devices"][0]
        device["health"], condition["status"] = "unhealthy", "False"
        device["faults"] = [
            {
                "code": "device-unhealthy",
                "message": "Xid 79 in the kernel log",
                "severity": "error",
                "recovery_action": "reboot",
                "time": None,
                "error_number": 79,
            }
        ]
        counts = report["resources"][device["resource"]]
        counts["healthy"] -= 1
        node["status"]["allocatable"][device["resource"]] = str(counts["healthy"])
    node["status"]["images"] = list(map(_build_image, range(IMAGE_COUNT)))
    node["status"].pop("addresses", None)
    node["metadata"] = {
        "name": name,
        "labels": {**node["metadata"]["labels"], "kubernetes.io/hostname": name},
        "annotations": {**node["metadata"]["annotations"], HEALTH_ANNOTATION: serialize_report(report)},
    }
    return {**node, "spec": {}}


def _build_image(index: int) -> KubeObject:
    repository, digest = f"registry.example.com/team/image-{index}", hashlib.sha256(bytes(index)).hexdigest()
    return {"names": [f"{repository}@sha256:{digest}", f"{repository}:1.{index}"], "sizeBytes": 10**9 + index}


def _write_node(client: Client, node: KubeObject) -> None:
    """Replace the Node that the part `labels` created, or else create it. A status update also sets the metadata."""
    try:
        client.send_request("PUT", f"{NODES_PATH}/{node['metadata']['name']}/status", node)
    except ApiError as error:
        if error.status != HTTPStatus.NOT_FOUND:
            raise
        client.send_request("POST", NODES_PATH, node)
