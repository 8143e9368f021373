"""The condition, the annotation and the Events."""

import json
from dataclasses import replace

import pytest
from ansible_collections.accel.k8s.agent.node import commands, reconciler
from ansible_collections.accel.k8s.agent.node.condition import build_condition
from ansible_collections.accel.k8s.agent.node.events import list_health_changes
from ansible_collections.accel.k8s.agent.node.report import build_report
from ansible_collections.accel.k8s.agent.snapshot import DeviceSnapshot
from ansible_collections.accel.k8s.plugins.module_utils._agent.files import NODE_RECORD, PROGRAM
from ansible_collections.accel.k8s.plugins.module_utils._errors import AccelError
from ansible_collections.accel.k8s.plugins.module_utils._kubelet.pod_resources import DeviceAllocation
from ansible_collections.accel.k8s.plugins.module_utils._maintenance.requests import StaleResourcesRequest
from ansible_collections.accel.k8s.plugins.module_utils._maintenance.uninstall_steps import UninstallSteps
from ansible_collections.accel.k8s.plugins.module_utils._model.device import Device, Fault
from ansible_collections.accel.k8s.plugins.module_utils._model.scan_result import ScanResult
from ansible_collections.accel.k8s.plugins.module_utils._node_metadata import health_report
from ansible_collections.accel.k8s.plugins.module_utils._problems.problem import Problem

from .conftest import NODE_NAME

ERROR = Fault("xid", "Xid 48", "error", "reset", error_number=48)
WARNING = Fault("thermal-slowdown", "too hot", "warning", "none")
UNLISTED = Fault("device-unlisted", "the tool does not list it")
UNHEALTHY, DEGRADED, RECOVERED = "AcceleratorUnhealthy", "AcceleratorDegraded", "AcceleratorRecovered"


def create_report(faults=(), problem_code=None, device_count=1):
    """The devices are partitions of one card."""
    devices = [
        Device(f"part-{index}", "acme", "acme.test/card", pci="0000:1a:00.0", parent="card", faults=tuple(faults))
        for index in range(device_count)
    ]
    problems = [Problem(problem_code, "details")] if problem_code else []
    return build_report(DeviceSnapshot(None, ScanResult(), devices, problems))


@pytest.mark.parametrize(
    ("faults", "problem_code", "expected"),
    [
        ((), None, ("True", "DevicesHealthy")),
        ((), "metrics-unavailable", ("True", "DevicesHealthy")),
        ((WARNING,), None, ("True", "DevicesDegraded")),
        ((WARNING, ERROR), None, ("False", "DevicesUnhealthy")),
        ((), "count-dropped", ("False", "DevicesUnhealthy")),
        ((Fault("device-disabled", "repair"),), None, ("False", "DevicesDisabled")),
        ((Fault("device-disabled", "repair"), ERROR), None, ("False", "DevicesUnhealthy")),
        ((Fault("device-held", "renamed"),), None, ("True", "DevicesHealthy")),
        ((Fault("device-held", "renamed"),), "device-held", ("False", "DevicesUnhealthy")),
        ((), "tool-timeout", ("Unknown", "ScanIncomplete")),
        ((Fault("scan-failed", "bug"),), "scan-failed", ("Unknown", "ScanFailed")),
    ],
)
def test_condition_follows_faults_and_problems(faults, problem_code, expected):
    assert build_condition(create_report(faults, problem_code))[:2] == expected


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ((), (ERROR,), [UNHEALTHY]),
        ((ERROR,), (ERROR._replace(message="reworded"),), []),
        ((ERROR,), (ERROR, ERROR._replace(error_number=79)), [UNHEALTHY]),
        ((ERROR,), (WARNING,), [RECOVERED, DEGRADED]),
        ((WARNING,), (), [RECOVERED]),
        ((WARNING, ERROR), (ERROR,), []),
        ((), (UNLISTED,), [UNHEALTHY]),
        ((ERROR,), (UNLISTED,), []),
    ],
)
def test_each_change_of_card_gives_one_event(before, after, expected):
    changes = list_health_changes(create_report(before, device_count=7), create_report(after, device_count=7))
    assert [change.reason for change in changes] == expected


def test_card_recovers_through_state_without_address():
    reports = [create_report([ERROR]), create_report([UNLISTED]), create_report()]
    reports[1]["devices"][0]["pci"] = None
    changes = [change for index in (0, 1) for change in list_health_changes(*reports[index : index + 2])]
    assert [change.reason for change in changes] == [RECOVERED]


def test_condition_states_cause_of_lost_card_once():
    lost = Fault("device-lost", "it has vanished after: Xid 48", recovery_action="reboot")
    assert build_condition(create_report([lost, ERROR])).message.count("Xid 48") == 1


def test_shortfall_without_named_card_gives_events():
    healthy, short = create_report(), create_report(problem_code="count-mismatch")
    pairs = [(healthy, short), (short, short), (short, healthy)]
    assert [[change.reason for change in list_health_changes(*pair)] for pair in pairs] == [
        [UNHEALTHY],
        [],
        [RECOVERED],
    ]


def test_annotation_is_bounded_and_keeps_faulty_devices():
    report = create_report(device_count=500)
    report["devices"][-1] = create_report([ERROR._replace(message="é\x1b\n" * 5000)])["devices"][0]
    text = health_report.serialize_report(report)
    parsed = health_report.parse_report({"metadata": {"annotations": {"accel.node/health": text}}})
    assert 16000 < len(text.encode()) <= 16384
    assert parsed["devices"][-1] == report["devices"][-1]
    assert len(parsed["devices"]) + parsed["omitted_device_count"] == parsed["resources"]["acme.test/card"]["total"]
    assert build_condition(report).message.isprintable()


@pytest.mark.parametrize("text", ["{", '{"version": 1}', '{"version": 1, "devices": [1]}', '{"version": 2}'])
def test_unreadable_annotation_is_rejected_and_rewritten(node, text):
    node.api.patch_node(NODE_NAME, {"metadata": {"annotations": {"accel.node/health": text}}})
    with pytest.raises(AccelError, match=r"accel\.node/health"):
        health_report.parse_report(node.get_node())
    node.publish()
    assert health_report.parse_report(node.get_node())["resources"] == {"nvidia.com/gpu": {"healthy": 4, "total": 4}}


def test_fault_is_published_once_on_node_and_holding_pod(node, monkeypatch):
    node.publish()
    failing, other = sorted(node.take_snapshot().devices, key=lambda device: device.pci)[:2]
    allocations = [
        DeviceAllocation("ml/holder", failing.resource, f"{failing.id}::1", "main"),
        DeviceAllocation("ml/deleted", failing.resource, f"{failing.id}::2", "main"),
        DeviceAllocation("ml/other", other.resource, other.id, "main"),
    ]
    monkeypatch.setattr(reconciler.Kubelet, "list_allocations", lambda _self: allocations)
    node.api.add_pod("holder", NODE_NAME)
    node.api.add_pod("other", NODE_NAME)
    node.agent.control_hardware("xid", 0, 79)
    assert node.publish() == 3
    message = node.get_condition()["message"]
    assert all(part in message for part in ("3 of 4", failing.id, failing.pci, failing.serial, "Xid 79", "reboot"))
    assert [(event["reason"], event["involvedObject"]["uid"]) for event in node.list_events()] == [
        (UNHEALTHY, NODE_NAME),
        (UNHEALTHY, "holder"),
    ]
    assert node.get_node()["status"]["conditions"][0] == {"type": "Ready", "status": "True"}
    node.restart_publisher()
    assert node.publish() == 0


def test_unchanged_node_gets_only_heartbeats(node):
    node.run_gfd()
    assert node.publish() == 1
    first = dict(node.get_condition())
    assert (node.publish(seconds=300), node.reconciler.is_update_due) == (0, False)
    node.now += 31
    assert (node.reconciler.is_update_due, node.publish()) == (True, 1)
    assert {key for key in first if first[key] != node.get_condition()[key]} == {"lastHeartbeatTime"}
    assert node.publish(seconds=-3600) == 1


@pytest.mark.parametrize("key", ["machineID", "bootID"])
def test_node_of_another_host_is_not_written(node, key):
    node.get_node()["status"]["nodeInfo"][key] = "other"
    with pytest.raises(AccelError, match=f"is not this host.*{key} is 'other'"):
        node.publish()
    assert node.api.list_writes() == []


def test_event_survives_server_error_and_refused_event_is_dropped(node):
    node.agent.control_hardware("xid", 0, 48)
    node.api.inject_error("POST", "/events$", 503, count=1)
    with pytest.raises(AccelError, match="503"):
        node.publish()
    node.publish()
    assert len({json.dumps(event) for event in node.list_events()}) == 1
    assert sum("/events/" in path for path in node.api.objects) == 1
    node.agent.control_hardware("xid", 1, 48)
    node.api.inject_error("POST", "/events$", 403)
    assert (node.publish(), node.publish()) == (2, 0)


def test_stalled_and_stopped_agents_report_unknown(node):
    node.machine.write_files({PROGRAM: ""})
    node.reconciler.reconcile_node(node.take_snapshot(), is_stalled=True)
    assert (node.get_condition()["status"], node.get_condition()["reason"]) == ("Unknown", "AgentStalled")
    node.agent.control_hardware("xid", 0, 48)
    node.publish()
    commands.report_stopped(node.machine.host)
    condition, write_count = node.get_condition(), len(node.api.list_writes())
    assert (condition["status"], condition["reason"]) == ("Unknown", "AgentStopped")
    assert "Xid 48" in condition["message"]
    commands.report_stopped(node.machine.host)
    assert len(node.api.list_writes()) == write_count


def test_stop_report_does_not_recreate_removed_condition(node):
    node.machine.write_files({PROGRAM: ""})
    node.publish()
    node.register_node()
    commands.report_stopped(node.machine.host)
    assert node.get_condition() == {}


def test_unpublish_removes_report_and_record(node):
    node.publish()
    commands.remove_report(node.machine.host)
    assert (node.get_condition(), node.get_node()["metadata"]["annotations"]) == ({}, {})
    assert not node.machine.host.exists(NODE_RECORD.path)


def test_uninstall_removes_report_that_agent_left(node):
    node.publish()
    entry = {"node": NODE_NAME, "resources": [], "removed_resources": [], "timeout": 1}
    request = StaleResourcesRequest.from_dict({**entry, "kubelet": {"served": [], "retained": [], "expired": []}})
    results = [
        UninstallSteps(node.api, "run", check_mode=check_mode).remove_stale_resources(request)["changed"]
        for check_mode in (True, False, False)
    ]
    assert results == [True, True, False]
    assert [condition["type"] for condition in node.get_node()["status"]["conditions"]] == ["Ready"]
    assert node.get_node()["metadata"]["annotations"] == {}


def test_unusable_card_that_is_not_advertised_is_reported():
    card = Device("card", "acme", "acme.test/card", faults=(ERROR,))
    snapshot = DeviceSnapshot(None, ScanResult(devices=[card, replace(card, id="good", faults=())]), [], [])
    assert build_condition(build_report(snapshot)).message.startswith("1 of 2 devices are healthy. card: Xid 48.")
