"""The agent's condition, Events and labels, under the Node authorizer and NodeRestriction."""

import hashlib
import itertools
import json
import os
import ssl
import time
from datetime import datetime

import pytest
from lab import cluster, control_plane, health
from lab.cluster import Pod
from lab.extras import client_certificate
from lab.shell import wait_until

GPU, MLU = "nvidia.com/gpu", "cambricon.com/mlu"
COUNT_LABEL = "accel.node/count"
CHECKPOINT = "/var/lib/kubelet/device-plugins/kubelet_internal_checkpoint"
OUTAGE_SECONDS = int(os.environ.get("LAB_OUTAGE_SECONDS", "40"))
QUIET_SECONDS = int(os.environ.get("LAB_QUIET_SECONDS", "15"))


def list_writes(node):
    return [record for record in control_plane.read_agent_requests(node) if record["verb"] not in ("get", "watch")]


def get_status(host):
    return json.loads(host.run("accel-agent status --json").stdout)


def list_cards(host):
    return sorted(get_status(host)["devices"], key=lambda device: device["pci"])


def register_node_again(host, name):
    cluster.run_kubectl("delete", "node", name)
    host.check_output("systemctl restart kubelet")
    wait_until(f"{name} to be Ready", lambda: name in cluster.list_ready_nodes())


@pytest.fixture
def get_healthy_host(get_host):
    """Return a function like `get_host` that waits for the condition True. The node is restored after the test."""
    addresses_by_name = {}

    def wait_for_host(name):
        health.wait_for_condition(name, "True")
        addresses_by_name[name] = [card["pci"] for card in list_cards(get_host(name))]
        return get_host(name)

    yield wait_for_host
    for name, addresses in addresses_by_name.items():
        host = get_host(name)
        host.check_output("lab-hardware card 0 ok && systemctl start accel-agent")
        host.run("accel-agent clear %s; accel-agent enable %s", addresses[0], addresses[0])
        health.wait_for_condition(name, "True")


def test_lost_card_is_described_on_node_and_pod_across_restart(get_healthy_host):
    host = get_healthy_host("nvidia")
    card = list_cards(host)[0]
    expected_parts = (card["id"], card["pci"], card["serial"], "Xid 79", "reboot")
    recovery_count = len(health.list_events("nvidia", "AcceleratorRecovered"))
    with Pod.create("nvidia", {GPU: 8}) as pod:
        host.check_output("lab-hardware xid 0 79 && lab-hardware card 0 lost")
        health.wait_for_condition("nvidia", "False", "7 of 8", "vanished", *expected_parts)
        health.wait_for_label("nvidia", "nvidia.com/gpu.count", "7")
        cluster.wait_for_devices("nvidia", {GPU: 7})
        wait_until("the pod's Event", lambda: "Xid 79" in cluster.run_kubectl("describe", "pod", pod.name), 30)
    event_count = len(health.list_events("nvidia", "AcceleratorUnhealthy"))
    host.check_output("systemctl restart accel-agent")
    time.sleep(3)
    conditions, _title, events = cluster.run_kubectl("describe", "node", "nvidia").partition("\nEvents:")
    assert [part for part in expected_parts if part not in conditions] == []
    assert "AcceleratorUnhealthy" in events
    assert len(health.list_events("nvidia", "AcceleratorUnhealthy")) == event_count

    host.check_output("lab-hardware card 0 ok")
    host.run("accel-agent clear %s", card["pci"])
    health.wait_for_condition("nvidia", "True", "8 of 8")
    health.wait_for_label("nvidia", "nvidia.com/gpu.count", "8")
    cluster.wait_for_devices("nvidia", {GPU: 8})
    wait_until("the Event", lambda: len(health.list_events("nvidia", "AcceleratorRecovered")) > recovery_count, 30)


def test_agent_uses_rotated_certificate(get_healthy_host, lab_nodes):
    host = get_healthy_host("intel")
    key_pair = client_certificate.rotate_certificate(lab_nodes["intel"]).read_text()
    certificate = ssl.PEM_cert_to_DER_cert(key_pair.partition(ssl.PEM_FOOTER)[0] + ssl.PEM_FOOTER)
    host.check_output("lab-hardware card 0 node-missing")
    health.wait_for_condition("intel", "False")
    expected = {"authentication.kubernetes.io/credential-id": [f"X509SHA256={hashlib.sha256(certificate).hexdigest()}"]}
    wait_until("a write with the new certificate", lambda: list_writes("intel")[-1]["user"]["extra"] == expected, 10)


def test_stop_sets_unknown_and_restart_writes_nothing(get_healthy_host):
    restarted, stopped = get_healthy_host("gaudi"), get_healthy_host("cambricon")
    start_time, before = time.time(), health.get_condition("gaudi")
    restarted.check_output("systemctl restart accel-agent")
    stopped.check_output("systemctl stop accel-agent")
    assert health.wait_for_condition("cambricon", "Unknown")["reason"] == "AgentStopped"
    stopped.check_output("systemctl start accel-agent")
    health.wait_for_condition("cambricon", "True")
    time.sleep(max(0, start_time + QUIET_SECONDS - time.time()))
    assert health.get_condition("gaudi")["lastTransitionTime"] == before["lastTransitionTime"]
    times = [datetime.fromisoformat(record["requestReceivedTimestamp"]).timestamp() for record in list_writes("gaudi")]
    # One second allows for the Events of an earlier test.
    intervals = [later - earlier for earlier, later in itertools.pairwise(times) if later > start_time + 1]
    assert min(intervals, default=300) >= 300
    assert len(intervals) >= QUIET_SECONDS // 345


@pytest.mark.slow
def test_labels_return_when_node_registers_again(get_healthy_host):
    host, labels = get_healthy_host("cambricon"), cluster.get_labels("cambricon")
    register_node_again(host, "cambricon")
    health.wait_for_label("cambricon", COUNT_LABEL, "4", timeout=10)
    health.wait_for_condition("cambricon", "True", timeout=10)
    assert cluster.get_labels("cambricon") == labels
    cluster.wait_for_devices("cambricon", {MLU: 4})


def test_publishing_agent_stays_under_memory_limit(get_healthy_host):
    command = "awk '/VmRSS/ {print $2}' /proc/$(systemctl show --value --property=MainPID accel-agent)/status"
    assert int(get_healthy_host("nvidia").check_output(command)) < 40 * 1024


@pytest.mark.slow
def test_killed_and_hung_agents_that_cannot_restart_set_unknown(get_healthy_host):
    hosts = {"KILL": get_healthy_host("gaudi"), "STOP": get_healthy_host("cambricon")}
    try:
        for signal_name, host in hosts.items():
            host.check_output("mv /etc/accel/agent.json /tmp && systemctl kill --signal=%s accel-agent", signal_name)
        health.wait_for_condition("gaudi", "Unknown", "not running")
        hosts["KILL"].check_output("mv /tmp/agent.json /etc/accel")
        health.wait_for_condition("cambricon", "Unknown", "not running", timeout=75)
    finally:
        for host in hosts.values():
            host.run("mv /tmp/agent.json /etc/accel; systemctl restart accel-agent")


@pytest.mark.slow
def test_devices_follow_faults_during_api_server_outage(get_healthy_host):
    host = get_healthy_host("cambricon")

    def count_kubelet_devices():
        return len(json.loads(host.file(CHECKPOINT).content_string)["Data"]["RegisteredDevices"][MLU])

    def list_problems():
        return {problem["code"]: problem["severity"] for problem in get_status(host)["problems"]}

    with control_plane.stop_api_server():
        end_time = time.monotonic() + OUTAGE_SECONDS
        host.check_output("lab-hardware card 0 node-missing")
        wait_until("3 devices in the kubelet", lambda: count_kubelet_devices() == 3, 15)
        wait_until("the warning", lambda: list_problems().get("node-publish-failed") == "warning", 60, 1)
        time.sleep(max(0, end_time - time.monotonic()))
    health.wait_for_condition("cambricon", "False", "3 of 4", timeout=60)
    health.wait_for_label("cambricon", COUNT_LABEL, "3")
    wait_until("the warning to end", lambda: "node-publish-failed" not in list_problems(), 60, 1)


@pytest.mark.slow
def test_agent_follows_gfd_run_and_skips_restricted_label(get_healthy_host, run_playbook):
    host, role, key = get_healthy_host("cambricon"), "node-role.kubernetes.io/mlu", "example.com/healthy"
    variables = {"accel_labels": {role: ""}, "accel_label_rules": {key: "length(devices[?health == 'healthy'])"}}
    try:
        assert run_playbook("--limit=cambricon", "--tags=gfd", **variables).count_changes("cambricon") == 1
        host.check_output("lab-hardware card 0 node-missing")
        health.wait_for_label("cambricon", key, "3")
        assert role in cluster.get_labels("cambricon")
        register_node_again(host, "cambricon")
        health.wait_for_label("cambricon", key, "3")
        assert role not in cluster.get_labels("cambricon")
    finally:
        host.check_output("lab-hardware card 0 ok")
        cluster.wait_for_devices("cambricon", {MLU: 4})
        result = run_playbook("--limit=cambricon", "--tags=gfd")
    assert result.status == 0, result.output
    host.check_output("lab-hardware card 0 node-missing")
    health.wait_for_label("cambricon", COUNT_LABEL, "3")
    assert key not in cluster.get_labels("cambricon")


@pytest.mark.slow
def test_opt_out_and_uninstall_remove_everything_published(get_healthy_host, run_playbook):
    def list_published_keys(name):
        metadata = cluster.get_object("node", name)["metadata"]
        return [key for key in (*metadata["labels"], *metadata["annotations"]) if key.startswith("accel.node/")]

    get_healthy_host("gaudi")
    host = get_healthy_host("intel")
    try:
        failure = run_playbook("--limit=intel", accel_agent_kubeconfig="/missing").get_failure("intel")
        assert "accel_agent_kubeconfig: cannot read the kubeconfig /missing" in failure
        assert run_playbook("--limit=intel", accel_agent_kubeconfig="none").count_changes("intel")
        wait_until("the condition to be removed", lambda: not health.get_condition("intel"), 20)
        assert not {"accel.node/health", "accel.node/label-template"} & set(list_published_keys("intel"))
        assert not host.file("/var/lib/accel/node.json").exists
        result = run_playbook("--limit=gaudi", playbook="uninstall.yml", accel_uninstall_wait=False)
        assert result.status == 0, result.output
        assert (health.get_condition("gaudi"), list_published_keys("gaudi")) == ({}, [])
    finally:
        result = run_playbook("--limit=gaudi,intel")
    assert result.status == 0, result.output
