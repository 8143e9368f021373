"""The cluster steps of a repair: its partial drain, its fault limit, and its separation from upgrades."""

import json

import pytest
from ansible_collections.accel.k8s.plugins.module_utils._errors import AccelError
from ansible_collections.accel.k8s.plugins.module_utils._maintenance import steps
from ansible_collections.accel.k8s.plugins.module_utils._maintenance.release_plan import ReleasePlan

GPU = {"nvidia.com/gpu": "1"}
RESET = {"part": "repair", "change": "Reset.", "vendors": [], "reset": True, "pods": ["ml/faulty"]}
REBOOT = {**RESET, "reset": False, "reboot": True}


@pytest.fixture
def create_repair(create_run):
    defaults = {"operation": "repair", "changes": [RESET], "allow": {"drain": True, "reset": True, "reboot": True}}
    return lambda run_id="repair", **options: create_run(run_id, **defaults | options)


def report_fault(fake_api, name, code):
    fault = {"code": code, "message": "", "severity": "error", "recovery_action": "reset"}
    device = {"id": "0", "vendor": "nvidia", "resource": "nvidia.com/gpu", "health": "unhealthy", "faults": [fault]}
    report = {"version": 1, "devices": [device], "omitted_device_count": 0, "resources": {}, "drivers": {}}
    node = fake_api.get_node(name)
    node["metadata"]["annotations"]["accel.node/health"] = json.dumps({**report, "problems": []})
    node["status"]["conditions"].append({"type": "AcceleratorsHealthy", "status": "False"})


@pytest.mark.parametrize(("change", "expected_evictions"), [(RESET, ["faulty"]), (REBOOT, ["faulty", "other"])])
def test_drain_evicts_other_pods_only_for_reboot(create_repair, fake_api, change, expected_evictions):
    for name in ("faulty", "other"):
        fake_api.add_pod(name, "gpu", limits=GPU)
    create_repair(changes=[change]).claim_and_drain()
    assert fake_api.list_evictions() == expected_evictions


def test_plan_checks_only_affected_pods_for_reset(create_repair, fake_api):
    fake_api.add_pod("bare", "gpu", owner_kind=None, limits=GPU)
    fake_api.add_pod("daemon", "gpu", owner_kind="DaemonSet", limits=GPU)
    run = create_repair(allow={"reset": True})
    assert run.run_step("plan")["precondition_errors"] == []
    release_plan = ReleasePlan(pod_uids=["daemon"]).to_dict()
    assert "in use by ml/daemon" in run.run_step("plan", release_plan=release_plan)["precondition_errors"][0]


@pytest.mark.parametrize(
    ("change", "allow", "expected_flag"),
    [(RESET, "drain", "accel_allow_reset"), (RESET, "reset", "accel_allow_drain"), (REBOOT, "drain", "allow_reboot")],
)
def test_drain_is_refused_without_flag(create_repair, fake_api, change, allow, expected_flag):
    fake_api.add_pod("faulty", "gpu")
    run = create_repair(changes=[change], allow={allow: True})
    run.run_step("claim")
    assert expected_flag in run.run_step("drain")["msg"]
    assert (fake_api.get_node("gpu")["spec"], fake_api.list_evictions()) == ({}, [])


@pytest.mark.parametrize(("pod_name", "is_drained"), [("faulty", True), ("other", False)])
def test_drain_stops_waiting_only_for_pod_on_faulty_card(create_repair, fake_api, monkeypatch, pod_name, is_drained):
    monkeypatch.setattr(steps, "STUCK_POD_TIMEOUT", 0)
    fake_api.add_pod(pod_name, "gpu", metadata={"deletionTimestamp": "2027-01-01T00:00:00Z"})
    run = create_repair(changes=[REBOOT])
    run.run_step("claim")
    assert run.run_step("drain").get("is_drained", False) == is_drained


@pytest.mark.parametrize(
    ("other_code", "max_percent", "is_refused"),
    [("xid", 66, True), ("xid", 67, False), ("device-disabled", 0, False)],
)
def test_plan_counts_faulty_nodes_outside_run(create_repair, fake_api, other_code, max_percent, is_refused):
    fake_api.get_node("gpu-3")["metadata"]["labels"]["accel.node/present"] = "true"
    fake_api.add_node("cpu")
    report_fault(fake_api, "gpu-2", other_code)
    errors = create_repair(max_faulty_percent=max_percent).run_step("plan")["precondition_errors"]
    assert [error.startswith("2 of 3 accelerator nodes are faulty (gpu, gpu-2)") for error in errors] == [
        True
    ] * is_refused


def test_plan_refuses_node_during_burn_in(create_repair, fake_api):
    fake_api.get_node("gpu")["spec"]["taints"] = [{"key": "accel.node/burn-in-running", "effect": "NoSchedule"}]
    assert "A burn-in is running" in create_repair().run_step("plan")["precondition_errors"][0]


def test_fault_limit_lets_unfinished_repair_continue(create_repair):
    create_repair().claim_and_drain()
    plans = create_repair("second", max_faulty_percent=0).run_batch_step("plan", ["gpu", "gpu-2"])
    assert [len(plan["precondition_errors"]) for plan in plans.values()] == [0, 1]


def test_claim_reports_takeover_of_killed_repair(create_repair):
    first_run = create_repair(lease=0)
    assert not first_run.run_step("claim")["is_resumed"]
    first_run.run_step("drain")
    assert create_repair("second").run_step("claim")["is_resumed"]


@pytest.mark.parametrize(("first", "second"), [("repair", "upgrade"), ("upgrade", "repair")])
def test_operation_does_not_take_over_other_operation(create_repair, get_state, first, second):
    create_repair("first", operation=first, lease=0).claim_and_drain()
    run = create_repair("second", operation=second)
    assert f"finish it with {first}.yml" in run.run_step("plan")["msg"]
    assert run.run_step("plan", changes=[])["queue"] == "current"
    with pytest.raises(AccelError, match=f"finish it with {first}.yml"):
        run.run_step("claim")
    assert get_state().run_id == "first"
