"""The first action that a repair plans for each kind of fault."""

import pytest
from ansible_collections.accel.k8s.plugins.module_utils._scan.device_record import DEVICE_RECORD
from lab.hardware.model import Link

POD_UID = "0f3c2a1e-1111-2222-3333-444455556666"


@pytest.mark.parametrize(
    ("commands", "allow", "expected_action", "expected_text"),
    [
        (["xid 0 31", "card 1 ecc-threshold"], "reset", "none", ""),
        (["xid 0 119"], "", "reset", "Xid 119"),
        (["xid 0 119"], "reset reboot", "reset", "Xid 119"),
        (["xid 0 119"], "reboot", "reboot", "accel_allow_reset is not set"),
        (["xid 0 119", "tool nvidia fail"], "reset", "reboot", "scan is incomplete"),
        (["xid 0 119", "xid 1 79", "card 1 lost"], "reset", "reboot", "it has vanished after: Xid 79"),
        (["sxid 20034"], "reset", "reboot", "the fault is in an NVSwitch"),
        (["xid 0 64", "card 0 row-remap-failed"], "reset", "disable", "criterion for replacement"),
        (["xid 0 48", "card 0 ecc-threshold"], "reset", "disable", "criterion for replacement"),
    ],
)
def test_plan_chooses_least_action_for_gpu(create_node, commands, allow, expected_action, expected_text):
    node = create_node()
    for command in commands:
        node.inject(command)
    plan = node.run("plan", allow)
    assert (plan["action"], plan["error"]) == (expected_action, "")
    assert expected_text in node.describe_plan()


@pytest.mark.parametrize(
    ("vendor", "model", "fault", "expected_action"),
    [
        ("ascend", "910", "health-alarm", "reboot"),
        ("ascend", "910", "health-critical", "disable"),
        ("amd", "MI300X", "ecc-uncorrectable", "reboot"),
        ("gaudi", "Gaudi2", "recovery-required", "reboot"),
    ],
)
def test_plan_never_resets_without_confirmed_command(create_node, vendor, model, fault, expected_action):
    node = create_node(vendor, model)
    node.inject(f"card 1 {fault}")
    assert node.run("plan")["action"] == expected_action
    assert node.card_ids[1] in node.describe_plan()


@pytest.mark.parametrize(
    ("command", "expected_text"),
    [("card 0 node-missing", "No automatic action"), ("tool nvidia fail", "scan is incomplete")],
)
def test_plan_reports_error_without_known_action(create_node, command, expected_text):
    node = create_node()
    node.inject(command)
    plan = node.run("plan")
    assert (plan["action"], plan["changes"]) == ("none", [])
    assert expected_text in plan["error"]


def test_plan_requires_device_record(create_node):
    node = create_node()
    node.inject("card 0 ecc-uncorrectable")
    node.host.path(DEVICE_RECORD.path).unlink()
    assert "accel_provider agent or daemonset" in node.run("plan")["error"]


def test_plan_ignores_card_that_inventory_disables(create_node):
    node = create_node(settings={"disabled_devices": [{"device": "0000:1a:00.0", "reason": "ticket"}]})
    node.inject("xid 0 119")
    assert node.run("plan")["action"] == "none"


@pytest.mark.parametrize(
    ("model", "nvswitches", "fabric_manager", "expected_pods"),
    [
        ("H100", 2, "inactive", ["ml/faulty"]),
        ("A100", 0, "inactive", ["ml/faulty"]),
        ("A100", 2, "active", ["ml/faulty"]),
        ("A100", 2, "inactive", ["ml/faulty", "ml/other"]),
        ("V100", 0, "inactive", ["ml/faulty", "ml/other"]),
        ("T4", 0, "inactive", ["ml/faulty"]),
    ],
)
def test_plan_lists_pods_of_reset_group(create_node, model, nvswitches, fabric_manager, expected_pods):
    node = create_node(model=model, nvswitches=nvswitches)
    node.node.write_files({"/properties": f"ActiveState={fabric_manager}\n"})
    node.allocate("ml/faulty", f"{node.card_ids[0]}::3")
    node.allocate("ml/other", node.card_ids[1])
    node.inject("xid 0 119")
    assert node.run("plan")["action"] == "reset"
    assert node.list_planned_pods() == expected_pods


def test_plan_lists_pods_of_lost_card(create_node):
    node = create_node()
    node.allocate("ml/stuck", node.card_ids[0])
    node.inject("card 0 lost")
    assert node.run("plan")["action"] == "reboot"
    assert node.list_planned_pods() == ["ml/stuck"]


def test_plan_reboots_for_partitions_that_it_cannot_restore(create_node):
    node = create_node(slices=["3g.40gb"], settings={"mig_strategy": "mixed"})
    node.allocate("ml/job", next(device.id for device in node.devices if device.parent == node.card_ids[0]))
    node.inject("xid 0 119")
    assert node.run("plan")["action"] == "reboot"
    assert "accel_mig_layout did not create" in node.describe_plan()
    assert node.list_planned_pods() == ["ml/job"]


def add_device_process(node, cgroup):
    device = next(device for device in node.devices if device.id == node.card_ids[0])
    files = {"comm": "monitor", "cgroup": f"0::/{cgroup}\n", "fd/3": Link(f"../../..{device.device_nodes[0]}")}
    node.node.write_files({f"/proc/4000000/{name}": content for name, content in files.items()})


def test_plan_needs_kill_or_reboot_for_host_process(create_node):
    node = create_node()
    add_device_process(node, "system.slice/monitor.service")
    node.inject("xid 0 119")
    assert "accel_allow_kill" in node.run("plan")["release_plan"]["precondition_errors"][0]
    assert node.run("plan", "reset reboot")["action"] == "reboot"


def test_plan_lists_pod_that_has_device_open(create_node):
    node = create_node()
    add_device_process(node, f"kubepods/pod{POD_UID}")
    node.inject("xid 0 119")
    assert node.run("plan")["release_plan"]["pod_uids"] == node.list_planned_pods() == [POD_UID]
    assert node.run("plan", "reset reboot")["release_plan"]["pod_uids"] == []
