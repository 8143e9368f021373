"""Runs of repair.yml that are refused, that are killed, or that overlap with upgrade.yml."""

import time

import pytest
from lab import cluster
from lab.shell import run_command, wait_until
from repair.fixtures import ALL_FLAGS, RESET_FLAGS, STATE_KEY, get_step

pytestmark = pytest.mark.slow


def wait_for_step(name, step, process, log_path):
    while get_step(name) != step:
        assert process.poll() is None, log_path.read_text()
        time.sleep(0.1)


def test_repair_refuses_without_flags_and_with_too_many_faulty_nodes(repair_lab, step_watch, snapshot_files):
    repair_lab.inject_fault("gpu-1", 3, "xid {} 119")
    files = snapshot_files("gpu-1")
    result = repair_lab.run_repair("--limit=gpu-1", "--check", **RESET_FLAGS)
    assert result.count_changes("gpu-1") == 1
    assert "Reset GPU-" in result.output

    repair_lab.inject_fault("amd", 1, "card {} ecc-uncorrectable")
    result = repair_lab.run_repair("--limit=gpu-1,amd", accel_repair_max_faulty_percent=100)
    assert "Set accel_allow_reset to true" in result.get_failure("gpu-1"), result.output
    assert "Set accel_allow_reboot to true" in result.get_failure("amd"), result.output

    result = repair_lab.run_repair("--limit=gpu-1", **ALL_FLAGS)
    assert "accelerator nodes are faulty (amd, gpu-1)" in result.get_failure("gpu-1"), result.output
    assert step_watch.list_claimed_nodes() == []
    assert snapshot_files("gpu-1") == files


def test_repair_finishes_run_killed_at_each_step(repair_lab, step_watch):
    """The fault of gpu-2 needs a reset and then a reboot, so its repair has every step."""
    repair_lab.inject_fault("gpu-2", 0, "card {} ecc-uncorrectable --until reboot")
    repair_lab.inject_fault("gpu-3", 0, "xid {} 119")
    # Until it is deleted below, this pod keeps the repair in the step `drain`.
    pod = cluster.Pod.create("gpu-2", {}).__enter__()
    cluster.run_kubectl("label", "pod", pod.name, "app=protected")
    cluster.run_kubectl("create", "poddisruptionbudget", "protected", "--selector=app=protected", "--min-available=1")
    variables = {**ALL_FLAGS, "accel_allow_evict_unmanaged": True, "accel_repair_max_faulty_percent": 100}
    try:
        for step in ("claimed", "change", "drain", "reload", "verify"):
            process, log_path = repair_lab.start_playbook("repair.yml", "--limit=gpu-2,gpu-3", **variables)
            wait_for_step("gpu-2", step, process, log_path)
            process.kill()
            process.wait()
            wait_until("SSH, in case the reboot began", lambda: run_command("ssh", "gpu-2", "hostname"), 120)
            if step == "drain":
                cluster.run_kubectl("delete", "pod", pod.name)
    finally:
        cluster.run_kubectl("delete", "poddisruptionbudget", "protected")
    result = repair_lab.run_repair("--limit=gpu-2,gpu-3", **variables)
    assert result.status == 0, result.output
    for name in ("gpu-2", "gpu-3"):
        repair_lab.assert_in_service(name)
    assert step_watch.get_max_cordoned_count() == 1


def test_repair_shares_limit_with_upgrade(repair_lab, step_watch, run_playbook):
    """upgrade.yml repartitions gpu-3 and back. Each playbook waits for the slot that the other holds."""
    new_layout = {"accel_mig_layout": [{"instances": {"7g.80gb": 1}}], "accel_allow_drain": True}
    repair_lab.inject_fault("gpu-1", 6, "xid {} 119")
    upgrade, upgrade_log = repair_lab.start_playbook("upgrade.yml", "--limit=gpu-3", **new_layout)
    try:
        wait_for_step("gpu-3", "claimed", upgrade, upgrade_log)
        repair, repair_log = repair_lab.start_playbook(
            "repair.yml", "--limit=gpu-1,gpu-3", **RESET_FLAGS, accel_repair_max_faulty_percent=100
        )
        wait_for_step("gpu-1", "change", repair, repair_log)
        assert upgrade.wait() == 0, upgrade_log.read_text()
        repair.kill()
        repair.wait()
        result = run_playbook("--limit=gpu-1", playbook="upgrade.yml", accel_allow_drain=True)
        assert "finish it with repair.yml" in result.output
        assert STATE_KEY in cluster.get_labels("gpu-1")
        repair, repair_log = repair_lab.start_playbook("repair.yml", "--limit=gpu-1", **RESET_FLAGS)
        wait_for_step("gpu-1", "verify", repair, repair_log)
    finally:
        result = run_playbook("--limit=gpu-3", playbook="upgrade.yml", accel_allow_drain=True)
    assert repair.wait() == 0, repair_log.read_text()
    assert result.status == 0, result.output
    for name in ("gpu-1", "gpu-3"):
        repair_lab.assert_in_service(name)
    assert step_watch.get_max_cordoned_count() == 1
