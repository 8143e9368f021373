"""Sequences of actions, against the simulated tools."""

import pytest
from ansible_collections.accel.k8s.plugins.module_utils._errors import AccelError
from ansible_collections.accel.k8s.plugins.module_utils._maintenance.node_cleanup import remove_residual_files
from ansible_collections.accel.k8s.plugins.module_utils._paths import REPAIR_RECORD
from ansible_collections.accel.k8s.plugins.module_utils._vendors.nvidia import smi_control
from ansible_collections.accel.k8s.plugins.module_utils._vendors.nvidia.mig_record import MIG_LAYOUT


def record_test(node, status, reason=None):
    results = [{"id": device_id, "status": status, "reason": reason} for device_id in node.plan["device_ids"]]
    return node.run("record_test", test_results=results)


def test_reset_clears_xid_and_stops_only_services_of_its_gpu(create_node):
    node = create_node()
    node.node.write_files({"/units": " ".join(f"accel-mps-{uuid}.service" for uuid in node.card_ids)})
    node.inject("xid 0 119")
    plan = node.plan_and_apply()
    assert (plan["action"], plan["device_ids"]) == ("test", node.card_ids[:1])
    assert node.list_systemctl_calls() == [
        "stop accel-agent.service",
        f"stop accel-mps-{node.card_ids[0]}.service",
        "start accel-agent.service",
    ]
    assert [card.state for card in node.get_simulated_cards()] == [{"persistence_mode": "Enabled"}, {}]
    assert record_test(node, "passed")["action"] == "none"
    assert "passed the burn-in" in node.run("finish")["outcomes"][0]
    assert not node.host.exists(REPAIR_RECORD.path)


def test_reset_includes_and_tests_linked_gpus(create_node):
    node = create_node(model="V100")
    node.inject("card 1 ecc-uncorrectable --until reset")
    plan = node.plan_and_apply()
    assert (plan["action"], sorted(plan["device_ids"])) == ("test", sorted(node.card_ids))


def test_reset_restores_stored_partitions(create_node):
    node = create_node(settings={"mig_strategy": "mixed"})
    smi_control.set_mig_mode(node.host, node.card_ids[0], enabled=True)
    smi_control.create_instances(node.host, node.card_ids[0], ["9:0", "9:4"])
    MIG_LAYOUT.store(node.host, {"cards": {node.card_ids[0]: ["9:0", "9:4"]}})
    node.inject("xid 0 119")
    assert node.plan_and_apply()["action"] == "test"
    assert node.get_simulated_cards()[0].slices == ["3g.40gb", "3g.40gb"]


def test_apply_does_nothing_for_pod_that_was_not_evicted(create_node):
    node = create_node(model="V100")
    node.inject("xid 0 119")
    node.run("plan")
    node.allocate("ml/late", node.card_ids[1])
    assert not node.run("apply")["is_applied"]
    assert (node.list_planned_pods(), node.list_systemctl_calls()) == (["ml/late"], [])


def test_apply_changes_nothing_in_check_mode(create_node):
    node = create_node()
    node.inject("xid 0 119")
    node.run("plan")
    assert node.run("apply", check_mode=True)["action"] == "reset"
    assert (node.list_systemctl_calls(), node.host.exists(REPAIR_RECORD.path)) == ([], False)


def test_reset_is_skipped_for_pod_that_does_not_terminate(create_node):
    node = create_node()
    node.inject("xid 0 119")
    node.allocate("ml/stuck", node.card_ids[0])
    assert node.plan_and_apply()["action"] == "reboot"
    assert "ml/stuck did not terminate" in node.describe_plan()
    assert node.get_simulated_cards()[0].state == {}


def test_failed_reset_keeps_fault_and_restores_persistence_mode(create_node, monkeypatch):
    node = create_node()
    node.inject("xid 0 119")
    node.run("plan")
    monkeypatch.setattr(smi_control, "RESET_TIMEOUT", 0)
    assert node.run("apply")["action"] == "reboot"
    assert "its reset failed" in node.describe_plan()
    assert node.get_simulated_cards()[0].state == {"persistence_mode": "Enabled"}
    assert node.list_systemctl_calls()[-1] == "start accel-agent.service"


def test_permanent_fault_gets_one_reset_and_one_reboot(create_node):
    node = create_node()
    node.inject("card 0 ecc-uncorrectable")
    assert node.plan_and_apply("reset reboot")["action"] == "reboot"
    node.run("apply", "reset reboot")
    assert node.run("begin", resume=True)["action"] == "reboot"  # killed before the reboot
    node.reboot()
    assert node.run("begin", resume=True)["action"] == "disable"
    assert node.run("apply")["action"] == "none"
    assert node.get_disabled_reasons() == {
        node.card_ids[0]: "repair.yml: it is faulty after a reboot: uncorrectable ECC errors since the last reset: 1"
    }
    assert "stays disabled" in node.run("finish")["warnings"][0]


def test_refused_reboot_disables_card_only_after_reset(create_node):
    node, errors = create_node(), ["Set accel_allow_reboot to true."]
    node.inject("card 0 ecc-uncorrectable")
    with pytest.raises(AccelError, match="accel_allow_reboot"):
        node.run("handle_refusal", precondition_errors=errors)
    node.plan_and_apply()
    assert node.run("handle_refusal", precondition_errors=errors)["action"] == "none"
    assert "a reboot was refused" in node.get_disabled_reasons()[node.card_ids[0]]


def test_failed_burn_in_disables_card(create_node):
    node = create_node()
    node.inject("xid 1 119")
    node.plan_and_apply()
    assert record_test(node, "failed", "wrong\nresult " + "x" * 300)["action"] == "disable"
    node.run("apply")
    assert "failed the burn-in: wrong result" in node.get_disabled_reasons()[node.card_ids[1]]


@pytest.mark.parametrize("fault", ["xid 0 119", "card 0 ecc-uncorrectable --until reset"])
def test_card_that_fails_again_is_disabled(create_node, fault):
    node = create_node()
    node.inject(fault)
    node.update_device_record()
    node.plan_and_apply()
    node.run("finish")
    node.update_device_record()
    node.inject(fault)
    assert node.run("plan", recurrence_hours=0)["action"] == "reset"
    assert node.run("plan")["action"] == "disable"
    assert "failed again within 24 hours" in node.describe_plan()


@pytest.mark.parametrize(("until", "expected_action"), [("--until reboot", "test"), ("", "disable")])
def test_lost_card_is_tested_or_disabled_after_reboot(create_node, until, expected_action):
    node = create_node("ascend", "910")
    node.inject(f"card 0 lost {until}")
    node.plan_and_apply("reboot")
    node.reboot()
    assert node.run("plan", resume=True)["action"] == expected_action
    node.run("apply")
    assert list(node.get_disabled_reasons()) == node.card_ids[:1] * (expected_action == "disable")


def test_no_card_is_disabled_if_all_stay_faulty(create_node):
    node = create_node("amd", "MI300X")
    node.inject("card 0 ecc-uncorrectable")
    node.inject("card 1 ecc-uncorrectable")
    node.plan_and_apply("reboot")
    node.reboot()
    plan = node.run("plan", resume=True)
    assert (plan["action"], "no card is disabled" in plan["error"]) == ("none", True)


def test_record_is_discarded_by_new_repair_and_by_uninstall(create_node):
    node = create_node("amd", "MI300X")
    node.inject("card 0 ecc-uncorrectable")
    node.plan_and_apply("reboot")
    node.reboot()
    assert node.run("plan")["action"] == node.run("begin")["action"] == "reboot"
    node.run("apply")
    assert remove_residual_files(node.host, check_mode=False)
    assert not node.host.exists(REPAIR_RECORD.path)
