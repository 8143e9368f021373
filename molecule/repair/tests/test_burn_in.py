"""burn_in.yml against the stub libcuda, and the taint that keeps a node until it passes."""

import json
import subprocess

import pytest
from lab import cluster
from lab.settings import PROJECT
from lab.shell import wait_until

GPU = "nvidia.com/gpu"
RESULT_TAINT, RUNNING_TAINT = "accel.node/burn-in", "accel.node/burn-in-running"


def get_taints(name):
    taints = cluster.get_object("node", name)["spec"].get("taints", [])
    return {taint["key"]: taint["value"] for taint in taints if taint["key"].startswith(RESULT_TAINT)}


def list_statuses(result, name):
    return [
        line.split(": ")[1]
        for line in result.output.splitlines()
        if line.startswith(f"{name}: ") and " s, " not in line[:30]
    ]


@pytest.fixture
def run_burn_in(run_playbook, tmp_path):
    yield lambda hosts, *arguments, **variables: run_playbook(
        "--limit",
        hosts,
        *arguments,
        playbook="burn_in.yml",
        accel_report_path=str(tmp_path / "report.html"),
        **variables,
    )
    for name in (node["metadata"]["name"] for node in cluster.get_object("nodes")["items"]):
        for key in get_taints(name):
            cluster.run_kubectl("taint", "node", name, f"{key}-")


def test_burn_in_names_defective_cards(run_burn_in, inject_fault, tmp_path):
    inject_fault("gpu-1", "card", 2, "bit-flip")
    inject_fault("gpu-1", "card", 5, "slow")
    cluster.run_kubectl("taint", "node", "gpu-3", "ascend", f"{RESULT_TAINT}=pending:NoSchedule")

    with cluster.Pod.create("gpu-2", {GPU: 1}) as pod:
        result = run_burn_in("gpu-1,gpu-2,gpu-3,ascend", accel_burn_in_required="true")
        assert (pod.get_status()["phase"], pod.get_restart_count()) == ("Running", 0)

    assert list_statuses(result, "gpu-1") == ["failed" if index in (2, 5) else "passed" for index in range(8)], (
        result.output
    )
    failure = result.get_failure("gpu-1")
    assert "0000:20:00.0: memory: wrong words" in failure
    assert "0000:29:00.0: arithmetic: 30000.0 GFLOP/s is 50% below" in failure
    assert "memory bandwidth: 1400.0 GB/s is 50% below" in failure
    assert sorted(list_statuses(result, "gpu-2")) == ["passed", "untested"]
    assert f"in use by pod default/{pod.name}" in result.output
    assert list_statuses(result, "gpu-3") == ["passed"] * 2
    assert list_statuses(result, "ascend") == ["untested"] * 4
    expected_taints = {"gpu-1": {RESULT_TAINT: "failed"}, "gpu-2": {}, "gpu-3": {}, "ascend": {RESULT_TAINT: "pending"}}
    assert {name: get_taints(name) for name in expected_taints} == expected_taints
    assert [result.get_recap(name)["failed"] for name in expected_taints] == [1, 0, 0, 0]
    assert result.get_recap("gpu-2")["changed"] == 0
    assert (tmp_path / "report.html").read_text().count('"measurement lagging"') == 4


@pytest.mark.slow
def test_new_node_gets_pods_only_after_burn_in(run_burn_in, run_playbook, get_host, delete_pods):
    assert run_burn_in("amd", accel_burn_in_commands={"amd": "false"}, accel_burn_in_required=True).status == 2
    assert get_taints("amd") == {RESULT_TAINT: "failed"}
    assert run_playbook("--limit", "amd", playbook="uninstall.yml").count_changes("amd")
    try:
        assert not get_taints("amd")
        assert not get_host("amd").file("/run/accel/burn-in").exists
    finally:
        result = run_playbook("--limit", "amd,gpu-2", accel_burn_in_required=True)
    assert result.count_changes("gpu-2") == 0
    assert (get_taints("amd"), get_taints("gpu-2")) == ({RESULT_TAINT: "pending"}, {})
    assert "node-burn-in-taint" in result.output
    pod = cluster.Pod.create("amd", {"amd.com/gpu": 1})
    wait_until("the scheduler's refusal", lambda: "untolerated taint" in json.dumps(pod.get_status()))

    commands = {"amd": 'test -c "${ACCEL_DEVICE_NODES%% *}"'}
    result = run_burn_in("amd", "--check", accel_burn_in_commands=commands)
    assert result.count_changes("amd") == 0
    assert result.output.count("would get the short burn-in") == 2
    assert get_taints("amd") == {RESULT_TAINT: "pending"}
    assert not get_host("amd").file("/run/accel/burn-in").exists

    assert run_burn_in("amd", accel_burn_in_commands=commands).count_changes("amd") == 1
    with pod:
        assert not get_taints("amd")


@pytest.mark.slow
def test_killed_run_is_joined_by_next_run(run_burn_in, inventory, get_host):
    host, variables = (
        get_host("ascend"),
        {"accel_burn_in_commands": {"ascend": "until [ -e /run/end ]; do sleep 1; done"}},
    )
    command = [
        "ansible-playbook",
        "-i",
        inventory,
        PROJECT / "burn_in.yml",
        "--limit=ascend",
        "-e",
        json.dumps(variables),
    ]

    def read_state():
        return json.loads(host.run("cat /run/accel/burn-in/state.json").stdout or "{}")

    try:
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as process:
            progress = next(line for line in process.stdout if line.startswith("ascend: "))
            process.kill()
        assert progress.endswith(" s, site command on 4 device(s)\n")
        job_id = read_state()["job_id"]

        assert "A burn-in with other options is running" in run_burn_in("ascend").get_failure("ascend")
        assert get_taints("ascend") == {RUNNING_TAINT: "true"}

        with subprocess.Popen(
            [*command, "-e", "accel_report_path="], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True
        ) as process:
            next(line for line in process.stdout if line.startswith("ascend: "))  # its first progress line
            host.check_output("touch /run/end")
            output = process.stdout.read()
        assert (process.returncode, output.count("ascend: passed: ")) == (0, 4), output
        assert read_state()["job_id"] == job_id
        assert not get_taints("ascend")
    finally:
        host.check_output("touch /run/end; flock /run/accel/burn-in rm /run/end")
