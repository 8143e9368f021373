"""repair.yml returns faulty devices to service, or disables them."""

import pytest
from lab import cluster
from lab.cluster import Pod
from repair.fixtures import ALL_FLAGS, GPU, RESET_FLAGS, get_address


def test_repair_resets_one_gpu_and_disables_it_when_it_fails_again(repair_lab, step_watch):
    boot_id = repair_lab.get_boot_id("gpu-1")
    faulty_pod, other_pod = (Pod.create("gpu-1", {GPU: 1}).__enter__() for _ in range(2))
    index = repair_lab.get_card_index("gpu-1", faulty_pod)
    repair_lab.inject_fault("gpu-1", index, "xid {} 119")
    result = repair_lab.run_repair(**ALL_FLAGS, accel_allow_evict_unmanaged=True)
    assert [result.count_changes(name) for name in ("gpu-2", "gpu-3", "ascend", "amd")] == [0] * 4
    repair_lab.assert_in_service("gpu-1")
    assert [pod["metadata"]["name"] for pod in cluster.get_object("pods")["items"]] == [other_pod.name]
    assert len(list(repair_lab.directory.glob("evidence/gpu-1-*.tar.gz"))) == 1
    assert "(Xid 119 in the kernel log) is healthy, and passed the burn-in" in result.output

    repair_lab.inject_fault("gpu-1", index, "xid {} 119")
    result = repair_lab.run_repair("--limit=gpu-1", **ALL_FLAGS)
    assert result.status == 0, result.output
    repair_lab.assert_in_service("gpu-1", {GPU: 7})
    assert "failed again within 24 hours" in repair_lab.get_host("gpu-1").run("accel-agent status").stdout
    assert repair_lab.run_repair("--limit=gpu-1", **ALL_FLAGS).count_changes("gpu-1") == 0

    assert (other_pod.get_status()["phase"], other_pod.get_restart_count()) == ("Running", 0)
    assert repair_lab.get_boot_id("gpu-1") == boot_id
    assert step_watch.list_claimed_nodes() == ["gpu-1"]


@pytest.mark.slow
def test_repair_reboots_for_lost_gpu_under_disruption_budget(repair_lab, budget_watch):
    boot_id = repair_lab.get_boot_id("gpu-2")
    repair_lab.inject_fault("gpu-2", 1, "xid {} 79", "card {} lost --until reboot")
    result = repair_lab.run_repair("--limit=gpu-2", **ALL_FLAGS)
    assert result.status == 0, result.output
    repair_lab.assert_in_service("gpu-2")
    assert repair_lab.get_boot_id("gpu-2") != boot_id
    assert budget_watch.get_min_healthy_count() == 1
    assert {pod["spec"]["nodeName"] for pod in cluster.get_object("pods")["items"]} == {"gpu-1"}


@pytest.mark.slow
def test_repair_handles_each_vendor_within_limit(repair_lab, step_watch):
    """Ascend recovers and AMD does not; one GPU has MIG instances, and a reset does not repair another."""
    boot_ids = {name: repair_lab.get_boot_id(name) for name in ("amd", "ascend", "gpu-2", "gpu-3")}
    repair_lab.inject_fault("amd", 0, "card {} ecc-uncorrectable")
    repair_lab.inject_fault("ascend", 2, "card {} health-alarm --until reboot")
    repair_lab.inject_fault("gpu-2", 0, "card {} ecc-uncorrectable --until reboot")
    repair_lab.inject_fault("gpu-3", 1, "xid {} 119")
    result = repair_lab.run_repair(**ALL_FLAGS, accel_upgrade_max_nodes=2, accel_repair_max_faulty_percent=100)
    assert result.status == 0, result.output
    repair_lab.assert_in_service("amd", {"amd.com/gpu": 1})
    assert "faulty after a reboot" in repair_lab.get_host("amd").run("accel-agent status").stdout
    for name in ("ascend", "gpu-2", "gpu-3"):
        repair_lab.assert_in_service(name)
    assert [name for name, boot_id in boot_ids.items() if repair_lab.get_boot_id(name) == boot_id] == ["gpu-3"]
    assert step_watch.get_max_cordoned_count() == 2


@pytest.mark.slow
def test_repair_disables_gpus_that_it_may_not_or_cannot_repair(repair_lab):
    for index in range(2):
        repair_lab.inject_fault("gpu-2", index, "card {} row-remap-failed")
    repair_lab.inject_fault("gpu-1", 2, "card {} bit-flip", "xid {} 119")
    repair_lab.inject_fault("gpu-1", 5, "card {} ecc-uncorrectable")
    result = repair_lab.run_repair("--limit=gpu-1,gpu-2", **RESET_FLAGS, accel_repair_max_faulty_percent=100)
    assert result.status == 0, result.output
    repair_lab.assert_in_service("gpu-2", {})
    assert "criterion for replacement" in repair_lab.get_host("gpu-2").run("accel-agent status").stdout
    assert "accel_allow_reboot" in result.output
    repair_lab.assert_in_service("gpu-1", {GPU: 6})
    status_lines = repair_lab.get_host("gpu-1").run("accel-agent status").stdout.splitlines()
    assert any(get_address(2) in line and "failed the burn-in" in line for line in status_lines)
    assert any(get_address(5) in line and "a reboot was refused" in line for line in status_lines)
