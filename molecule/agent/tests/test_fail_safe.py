"""The agent under Xids, full disks, blocked reads, damaged state and stalls."""

import contextlib
import socket
import urllib.request

import pytest
from lab import cluster
from lab.cluster import Pod
from lab.shell import wait_until

GPU, NPU = "nvidia.com/gpu", "huawei.com/Ascend910"
PCI = "/sys/bus/pci/devices"


@contextlib.contextmanager
def fill_filesystem(agent, directory):
    """Shrink the tmpfs at `directory` to a little more than its content, and fill the rest."""
    agent.run("systemctl stop 'accel-agent-stop-report-*'")  # the end of such a unit would free space in /run
    size, used = agent.run(f"df --output=size,used {directory} | tail -1").split()
    agent.run(f"mount -o remount,size={int(used) + 1024}k {directory}")
    try:
        assert "No space left" in agent.host.run(f"cat /dev/zero > {directory}/filler").stderr
        yield
    finally:
        agent.run(f"rm {directory}/filler; mount -o remount,size={size}k {directory}")


def test_only_xids_that_need_recovery_withdraw_their_gpu(nvidia, log_xid):
    for index, xid in enumerate([11, 63, 94, 137, 79, 109, 119]):
        log_xid(index, xid)
    nvidia.wait_for_count(5)
    cluster.wait_for_devices("nvidia", {GPU: 5})
    assert nvidia.get_reasons() == {
        "0000:26:00.0": "Xid 79 in the kernel log",
        "0000:29:00.0": "Xid 109 in the kernel log",
        "0000:2c:00.0": "Xid 119 in the kernel log",
    }


def test_faults_withdraw_gpus_while_run_is_full(nvidia, log_xid, inject_fault):
    pid = nvidia.pid
    with fill_filesystem(nvidia, "/run"):
        log_xid(0, 79)
        nvidia.wait_for_count(7)
    log_xid(1, 48)
    inject_fault("nvidia", "card", 2, "lost")
    nvidia.wait_for_count(5)
    wait_until("the status to have every fault", lambda: len(nvidia.get_reasons()) == 3)
    assert (nvidia.pid, nvidia.host.run("accel-agent status").rc) == (pid, 1)
    inject_fault("nvidia", "card", 2, "ok")


def test_agent_restarts_and_monitors_while_var_is_full(nvidia, log_xid):
    # A node's root is on the lab's shared tmpfs, so each directory of /var that the agent writes gets a small one.
    directories = ["/var/lib/accel", "/var/lib/kubelet/device-plugins"]
    nvidia.run("systemctl stop kubelet accel-agent")
    for directory in directories:
        nvidia.run(f"cp -a {directory} /tmp/copy && mount -t tmpfs full {directory} && mv /tmp/copy/* {directory}")
        nvidia.run("rm -r /tmp/copy")
    try:
        nvidia.run("systemctl start accel-agent kubelet")
        nvidia.wait_for_count(8)
        with fill_filesystem(nvidia, directories[0]), fill_filesystem(nvidia, directories[1]):
            nvidia.run("systemctl restart accel-agent")
            log_xid(0, 79)
            nvidia.wait_for_count(7)
    finally:
        nvidia.run(f"systemctl stop kubelet accel-agent; umount {' '.join(directories)}")
        nvidia.run("systemctl start accel-agent kubelet")


def test_blocked_sysfs_read_withdraws_its_card_and_is_reported(ascend, inject_fault, run_playbook):
    path = f"{PCI}/0000:1a:00.0/numa_node"
    ascend.run(f"mv {path} /tmp/numa_node && mkfifo {path}")
    try:
        inject_fault("ascend", "card", 1, "node-missing")
        ascend.wait_for_count(6)
        assert f"reading {path} has not returned" in ascend.read_journal()
        result = run_playbook("--limit=ascend", playbook="verify.yml", accel_report_path="")
        assert (result.status, "read-timeout" in result.output) == (2, True), result.output
    finally:
        ascend.run(f"rm {path} && mv /tmp/numa_node {path}")
    inject_fault("ascend", "card", 1, "ok")
    ascend.wait_for_count(8)


def test_agent_starts_after_its_interpreter_is_renamed(ascend):
    ascend.run("mv /usr/bin/python3.11 /usr/bin/python3.12 && ln -sf python3.12 /usr/bin/python3")
    try:
        ascend.run("systemctl restart accel-agent")
        ascend.wait_for_count(8)
    finally:
        ascend.run("mv /usr/bin/python3.12 /usr/bin/python3.11 && ln -sf python3.11 /usr/bin/python3")


@pytest.mark.slow
def test_watchdog_restarts_frozen_agent(nvidia, log_xid):
    pid = nvidia.pid
    nvidia.run(f"kill -STOP {pid}")
    log_xid(0, 79)
    wait_until("a new agent", lambda: nvidia.pid not in (0, pid), timeout=60)
    nvidia.wait_for_count(7)


@pytest.mark.slow
def test_status_fails_when_it_is_old(nvidia):
    wait_until("a healthy status", lambda: nvidia.host.run("accel-agent status").rc == 0, 30, 1)
    with fill_filesystem(nvidia, "/run"):
        wait_until("an old status", lambda: "s old" in nvidia.host.run("accel-agent status").stderr, 60, 2)
        assert nvidia.host.run("accel-agent status").rc == 1
        nvidia.wait_for_count(8)
    wait_until("a current status", lambda: nvidia.host.run("accel-agent status").rc == 0, 30, 1)


@pytest.mark.slow
def test_hung_tool_withdraws_devices_after_timeout(ascend, run_playbook, inject_fault):
    assert run_playbook("--limit=ascend", "--tags=device_plugin", accel_tool_failure_timeout=8).status == 0
    inject_fault("ascend", "tool", "ascend", "hang")
    ascend.wait_for_count(0)
    inject_fault("ascend", "tool", "ascend", "ok")
    ascend.wait_for_count(8)


@pytest.mark.slow
def test_held_gpus_get_no_second_name_while_agent_is_stopped(nvidia, run_playbook):
    with Pod.create("nvidia", {GPU: 8}) as pod:
        nvidia.run("systemctl stop accel-agent")
        result = run_playbook("--limit=nvidia", accel_resource_names={GPU: "example.com/gpu"})
        nvidia.run("systemctl start accel-agent")
        assert f"pods default/{pod.name} hold devices" in result.get_failure("nvidia")


@pytest.mark.destructive  # the kubelet keeps the second resource name in the Node's status
def test_agent_withholds_held_gpu_under_edited_config(nvidia):
    """The vendor's backend is turned off, so only the device number shows that the custom device is the held GPU."""
    script = (
        "import json; path = '/etc/accel/agent.json'; config = json.load(open(path));"
        "config['settings'].update(vendors=['custom'], custom=[{'resource': 'example.com/gpu', 'match': 'nvidia[0-9]'}]);"
        "json.dump(config, open(path, 'w'))"
    )
    cluster.wait_for_devices("nvidia", {GPU: 8})
    nvidia.run("cp -p /etc/accel/agent.json /tmp/agent.json")
    try:
        with Pod.create("nvidia", {GPU: 1}) as pod:
            nvidia.run("python3 -c %s && systemctl restart accel-agent", script)
            nvidia.wait_for_count(7)
            assert [f"pod default/{pod.name} holds it" in reason for reason in nvidia.get_reasons().values()] == [True]
        nvidia.wait_for_count(8)
    finally:
        nvidia.run("cp -p /tmp/agent.json /etc/accel/agent.json && systemctl restart accel-agent")


@pytest.mark.slow
def test_fault_survives_uninstall_and_new_installation(nvidia, run_playbook, log_xid):
    log_xid(0, 48)
    nvidia.wait_for_count(7)
    result = run_playbook("--limit=nvidia", playbook="uninstall.yml", accel_uninstall_wait=False)
    assert result.status == 0, result.output
    assert "Xid 48" in run_playbook("--limit=nvidia").get_failure("nvidia")
    nvidia.wait_for_count(7)
    nvidia.run("accel-agent clear 0000:1a:00.0")
    assert run_playbook("--limit=nvidia").status == 0  # restores the labels


@pytest.mark.slow
def test_scrape_is_answered_beside_idle_connections(nvidia, run_playbook):
    assert run_playbook("--limit=nvidia", "--tags=device_plugin", accel_metrics=True).status == 0
    with contextlib.ExitStack() as stack:
        for _ in range(40):
            stack.enter_context(socket.create_connection(("nvidia", 9400)))
        assert b"DCGM_FI_" in urllib.request.urlopen("http://nvidia:9400/metrics", timeout=5).read()
