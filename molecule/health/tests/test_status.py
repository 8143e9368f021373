"""status.yml with no inventory and no SSH, under the account of awx/status-account.yml."""

import json
import os
import subprocess
import time
from types import SimpleNamespace

import pytest
from lab import cluster, health
from lab.control_plane import render_kubeconfig
from lab.settings import PROJECT

ACCOUNT = f"--filename={PROJECT}/awx/status-account.yml"
LABEL = "example.com/synthetic"


@pytest.fixture
def run_status(tmp_path):
    """Return a function that runs status.yml. Its keywords are extra variables."""
    cluster.run_kubectl("apply", ACCOUNT)
    token = cluster.run_kubectl("create", "token", "accel-status", "--namespace=kube-system").strip()
    (tmp_path / "kubeconfig").write_text(render_kubeconfig(token))
    environment = {
        **{name: value for name, value in os.environ.items() if not name.startswith(("ANSIBLE_", "K8S_AUTH_"))},
        "KUBECONFIG": str(tmp_path / "kubeconfig"),
        "ANSIBLE_COLLECTIONS_PATH": str(PROJECT / "collections"),
        "ANSIBLE_SHOW_CUSTOM_STATS": "1",
        "ANSIBLE_SSH_EXECUTABLE": "/bin/false",
    }

    def run_playbook(**variables):
        command = ["ansible-playbook", PROJECT / "status.yml", "--extra-vars", json.dumps(variables)]
        process = subprocess.run(
            command, cwd=tmp_path, env=environment, input="", capture_output=True, text=True, check=False
        )
        output, separator, stats = process.stdout.rpartition("\tRUN: ")
        assert separator, process.stdout + process.stderr
        hosts = json.loads(stats)["accel_result"]["hosts"]
        return SimpleNamespace(status=process.returncode, output=output, hosts=hosts)

    yield run_playbook
    cluster.run_kubectl("delete", ACCOUNT)


@pytest.fixture
def create_node():
    """Return a function that creates a Node without a kubelet. The controller leaves it Ready for 50 seconds."""

    def create_ready_node(name, status, annotations=None):
        now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        conditions = [{"type": "Ready", "status": "True", "lastHeartbeatTime": now}, *status.get("conditions", [])]
        metadata = {"name": name, "labels": {LABEL: "true"}, "annotations": annotations}
        status = {**status, "conditions": conditions}
        cluster.create_object({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": status})

    yield create_ready_node
    cluster.run_kubectl("delete", "nodes", f"--selector={LABEL}")


def wait_for_allocatable(node):
    """Wait until the Node's Allocatable has each of its devices."""
    health.wait_for_condition(node, "True")
    cluster.wait_for_devices(node, cluster.get_device_counts(node, "capacity"))


def test_status_reports_faulty_stale_and_unmanaged_nodes(run_status, create_node, inject_fault, lab_nodes, tmp_path):
    for name in lab_nodes:
        wait_for_allocatable(name)
    inject_fault("enflame", "card", 1, "sick")
    health.wait_for_condition("enflame", "False")
    template = cluster.get_object("node", "nvidia")
    stale_condition = {**health.get_condition("nvidia"), "lastHeartbeatTime": "2020-01-01T00:00:00Z"}
    resources = {"capacity": {"nvidia.com/gpu": "8"}, "allocatable": {"nvidia.com/gpu": "8"}}
    create_node("status-stale", {**resources, "conditions": [stale_condition]}, template["metadata"]["annotations"])
    create_node("status-external", resources)
    create_node("status-cpu", {})
    result = run_status()
    assert {name: host["state"] for name, host in result.hosts.items()} == {
        **dict.fromkeys(lab_nodes, "healthy"),
        "enflame": "broken",
        "status-stale": "unknown",
        "status-external": "unverified",
        "status-cpu": "skipped",
    }, result.output
    assert (result.status, result.hosts["enflame"]["devices"]) == (2, {"healthy": 3, "total": 4})
    assert "recovery action" in result.hosts["enflame"]["problems"][0]["message"]
    assert "2 of " in (tmp_path / "accel-report.html").read_text()


@pytest.mark.slow
def test_status_of_healthy_node_equals_that_of_verify(run_status, run_playbook, monkeypatch):
    wait_for_allocatable("cambricon")
    result = run_status(accel_status_selector="kubernetes.io/hostname=cambricon")
    monkeypatch.setenv("ANSIBLE_SHOW_CUSTOM_STATS", "1")
    output = run_playbook("--limit=cambricon", playbook="verify.yml", accel_report_path="").output
    verified, _end = json.JSONDecoder().raw_decode(output.rpartition("\tRUN: ")[2])
    assert (result.status, result.hosts) == (0, verified["accel_result"]["hosts"])
