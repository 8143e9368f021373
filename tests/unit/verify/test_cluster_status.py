"""The status of Nodes, from the API server alone."""

import json
import re
import time

import pytest
from ansible_collections.accel.k8s.plugins.module_utils._kube.client import ApiError
from ansible_collections.accel.k8s.plugins.module_utils._node_metadata.health_report import HEALTH_ANNOTATION
from ansible_collections.accel.k8s.plugins.module_utils._verify.cluster_status import list_node_statuses
from ansible_collections.accel.k8s.plugins.plugin_utils._report.host_report import build_accel_result, sort_by_severity
from ansible_collections.accel.k8s.plugins.plugin_utils._report.node_report import NodeReport, describe_failure
from ansible_collections.accel.k8s.plugins.plugin_utils._report.page import render_page
from ansible_collections.accel.k8s.plugins.plugin_utils._report.table import render_table

from ..support.reporting_nodes import GPU, XID_FAULT, build_fault, build_reporting_node, format_time

pytestmark = pytest.mark.controller
NOT_READY = {"type": "Ready", "status": "Unknown", "reason": "NodeStatusUnknown", "message": "Kubelet stopped."}
SLICES_PATH = "/apis/resource.k8s.io/v1/resourceslices"


@pytest.fixture
def add_node(fake_api):
    def add_reporting_node(name="gpu", **options):
        return fake_api.add_object("/api/v1/nodes", build_reporting_node(name, **options))

    return add_reporting_node


def list_reports(fake_api, selector="", accepted_codes=()):
    statuses = json.loads(json.dumps(list_node_statuses(fake_api, selector)))
    return sort_by_severity(NodeReport.from_status(name, status, accepted_codes) for name, status in statuses.items())


def summarize_report(report):
    return report.state, report.cause and report.cause["code"], report.healthy_device_count, report.device_count


def edit_report(node, **changes):
    annotations = node["metadata"]["annotations"]
    annotations[HEALTH_ANNOTATION] = json.dumps({**json.loads(annotations[HEALTH_ANNOTATION]), **changes})


def test_healthy_node_has_result_format_of_verify(fake_api, add_node):
    add_node()
    reports = list_reports(fake_api)
    assert build_accel_result(reports)["hosts"]["gpu"] == {
        "state": "healthy",
        "node": "gpu",
        "link": None,
        "problems": [],
        "devices": {"healthy": 8, "total": 8},
        "drivers": {"nvidia": "580.178.04"},
        "allocatable": {GPU: 8},
        "test_pods_passed": 0,
    }
    assert describe_failure(reports) == ""
    assert [(request.method, request.path) for request in fake_api.requests] == [("GET", "/api/v1/nodes")]


def test_fault_names_card_serial_and_recovery_action_once(fake_api, add_node):
    add_node(faults=[XID_FAULT], problems=[{"code": "device-unhealthy", "severity": "error", "message": "a copy"}])
    (report,) = list_reports(fake_api)
    assert summarize_report(report) == ("broken", "device-unhealthy", 7, 8)
    assert [problem["message"] for problem in report.problems] == [
        "GPU-0 (0000:00:00.0, serial 1650): Xid 79 in the kernel log (recovery action: reboot)"
    ]
    assert describe_failure([report]).startswith("Faulty or unknown Nodes: gpu.")


@pytest.mark.parametrize(
    ("faults", "expected"),
    [
        ([build_fault("device-warning", "warning")], ("warning", "device-warning", 8, 8)),
        ([build_fault("device-warning", "warning"), XID_FAULT], ("broken", "device-unhealthy", 7, 8)),
        ([XID_FAULT, build_fault("device-disabled")], ("warning", "device-disabled", 7, 8)),
        ([build_fault("code-of-later-release")], ("broken", "device-unhealthy", 7, 8)),
        ([build_fault("code-of-later-release", "warning")], ("warning", "device-warning", 8, 8)),
        ([build_fault("device-warning")], ("broken", "device-unhealthy", 7, 8)),
    ],
)
def test_state_follows_fault_severity(fake_api, add_node, faults, expected):
    add_node(faults=faults)
    assert summarize_report(*list_reports(fake_api)) == expected


def test_node_problem_is_reported_without_devices(fake_api, add_node):
    add_node(count=0, problems=[{"code": "count-dropped", "severity": "error", "message": "it had 8 cards"}])
    assert summarize_report(*list_reports(fake_api)) == ("broken", "count-dropped", 0, 0)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"lastHeartbeatTime": -1000}, "too old"),
        ({"lastHeartbeatTime": 1000}, "in the future"),
        ({"lastHeartbeatTime": None}, "no lastHeartbeatTime"),
        ({"lastHeartbeatTime": "yesterday"}, "cannot be evaluated"),
        ({"status": "Unknown", "reason": "AgentStopped"}, "AgentStopped"),
    ],
)
def test_stale_condition_is_unknown(fake_api, add_node, changes, message):
    add_node()["status"]["conditions"][1].update(
        {key: format_time(time.time() + value) if isinstance(value, int) else value for key, value in changes.items()}
    )
    (report,) = list_reports(fake_api)
    assert summarize_report(report)[:3] == ("unknown", "health-unknown", 0)
    assert message in report.cause["message"]
    assert describe_failure([report])


def test_not_ready_node_is_unknown_even_if_accepted(fake_api, add_node):
    add_node(faults=[XID_FAULT])["status"]["conditions"][0] = NOT_READY
    (report,) = list_reports(fake_api, accepted_codes=["node-not-ready"])
    assert (summarize_report(report), describe_failure([report])) == (("unknown", "node-not-ready", 0, 8), "")
    assert re.search(r"gpu +unknown +\?/8 .*Last reported: GPU-0 .*Xid 79", render_table([report]), re.DOTALL)


@pytest.mark.parametrize(("faults", "state"), [([], "unknown"), ([XID_FAULT], "broken")])
@pytest.mark.parametrize("annotation", [None, "{", "[]", '{"version": 99}', '{"version": 1, "devices": [1]}'])
def test_unreadable_annotation_affects_only_its_node(fake_api, add_node, annotation, faults, state):
    add_node(faults=faults)["metadata"]["annotations"] = {HEALTH_ANNOTATION: annotation} if annotation else {}
    add_node("other")
    assert [report.state for report in list_reports(fake_api)] == [state, "healthy"]


def test_false_condition_is_broken_whatever_annotation_says(fake_api, add_node):
    add_node()["status"]["conditions"][1].update(status="False", message="GPU-3 has failed")
    (report,) = list_reports(fake_api)
    assert (report.state, "GPU-3 has failed" in report.cause["message"]) == ("broken", True)


@pytest.mark.parametrize(("age", "state"), [(5, "healthy"), (60, "broken")])
def test_allocatable_may_lag_only_after_transition(fake_api, add_node, age, state):
    node = add_node()
    node["status"]["allocatable"][GPU] = "7"
    node["status"]["conditions"][1]["lastTransitionTime"] = format_time(time.time() - age)
    assert list_reports(fake_api)[0].state == state


@pytest.mark.parametrize("faulty_count", [1, 250])
def test_counts_include_omitted_devices(fake_api, add_node, faulty_count):
    add_node(count=300, faults=[XID_FAULT], faulty_count=faulty_count)
    (report,) = list_reports(fake_api)
    assert len(report.devices) < 250
    assert summarize_report(report) == ("broken", "device-unhealthy", 300 - faulty_count, 300)


def test_cordon_is_warning(fake_api, add_node):
    add_node()["spec"]["unschedulable"] = True
    assert summarize_report(*list_reports(fake_api)) == ("warning", "node-cordoned", 8, 8)


@pytest.mark.parametrize(
    ("labels", "capacity", "allocatable", "expected"),
    [
        ({}, {GPU: 8}, {}, ("unverified", None, 8, 8)),
        ({}, {GPU: 8}, {GPU: 7}, ("broken", "allocatable-mismatch", 7, 8)),
        ({"accel.node/count": "8"}, {GPU: 7}, {}, ("broken", "count-dropped", 7, 8)),
        ({"nvidia.com/gpu.count": "8"}, {GPU: 7}, {}, ("broken", "count-dropped", 7, 8)),
        ({"nvidia.com/gpu.count": "2", "nvidia.com/gpu.replicas": "4"}, {GPU: 8}, {}, ("unverified", None, 2, 2)),
        ({}, {GPU: 0, "nvidia.com/mig-1g.10gb": 7}, {}, ("unverified", None, 7, 7)),
        ({"nvidia.com/gpu.present": "true"}, {"nvidia.com/h100": 8}, {}, ("unverified", None, 8, 8)),
        ({"accel.node/present": "true", "accel.node/vendor": "custom"}, {"a.test/b": 1}, {}, ("unverified", None, 1, 1)),
        ({"accel.node/present": "true"}, {}, {}, ("broken", "plugin-missing", 0, 0)),
        ({}, {GPU: 0}, {}, ("broken", "plugin-missing", 0, 0)),
        ({}, {"nvidia.com/resibp24s0": 8, "rdma/hca": 1, "a.test/b": 1}, {}, ("skipped", None, 0, 0)),
        *(
            ({}, {resource: 4}, {}, ("unverified", None, 4, 4))
            for resource in ("huawei.com/npu", "huawei.com/Ascend910", "amd.com/gpu", "amd.com/cpx_nps4", "enflame.com/gcu", "cambricon.com/mlu", "gpu.intel.com/i915", "habana.ai/gaudi")
        ),
    ],
)  # fmt: skip
def test_node_without_condition_is_never_healthy(fake_api, labels, capacity, allocatable, expected):
    counts = {"capacity": capacity, "allocatable": {**capacity, **allocatable}}
    status = {field: {name: str(count) for name, count in values.items()} for field, values in counts.items()}
    fake_api.add_node("gpu", labels, status=status)
    assert summarize_report(*list_reports(fake_api)) == expected


@pytest.mark.parametrize(
    "group",
    [
        ("nvidia", "H100"),
        ("ascend", "910"),
        ("enflame", "T10"),
        ("cambricon", "MLU370"),
        ("gaudi", "Gaudi2"),
    ],
    ids=lambda group: group[0],
)
def test_driver_version_comes_from_labels_of_scan(fake_api, machine, group):
    facts = machine(*group, 2).get_facts()
    counts = {facts["devices"][0]["resource"]: "2"}
    fake_api.add_node("gpu", facts["labels"], status={"capacity": counts, "allocatable": counts})
    (report,) = list_reports(fake_api)
    assert summarize_report(report) == ("unverified", None, 2, 2)
    assert report.driver_versions == {group[0]: facts["drivers"][group[0]]["version"]}


def test_not_ready_node_without_agent_is_unknown_only_with_accelerators(fake_api):
    fake_api.add_node("cpu", status={"conditions": [NOT_READY]})
    fake_api.add_node("gpu", status={"conditions": [], "capacity": {GPU: "8"}, "allocatable": {GPU: "8"}})
    assert [(report.host, report.state) for report in list_reports(fake_api)] == [
        ("gpu", "unknown"),
        ("cpu", "skipped"),
    ]


def test_dra_devices_are_counted(fake_api):
    fake_api.add_node("gpu", {"nvidia.com/gpu.present": "true"})
    spec = {"driver": "gpu.nvidia.com", "nodeName": "gpu", "pool": {"name": "a", "generation": 1}, "devices": [{}] * 4}
    fake_api.add_object(SLICES_PATH, {"metadata": {"name": "a"}, "spec": spec})
    assert summarize_report(*list_reports(fake_api)) == ("unverified", None, 4, 4)


def test_api_error_is_not_attributed_to_node(fake_api):
    fake_api.add_node("gpu", {"nvidia.com/gpu.present": "true"})
    fake_api.inject_error("GET", "resourceslices", 500)
    with pytest.raises(ApiError):
        list_reports(fake_api)


def test_selector_limits_nodes(fake_api, add_node):
    add_node("a")["metadata"]["labels"]["rack"] = "1"
    add_node("b")
    assert [report.host for report in list_reports(fake_api, "rack=1")] == ["a"]


def test_text_and_counts_from_node_cannot_break_report(fake_api, add_node):
    markup = "<img src=x>{{ 6 * 7 }}\x1b[2J"
    add_node("a", faults=[{**XID_FAULT, "message": markup}], driver=markup)
    edit_report(add_node("b"), drivers={"nvidia": [1]}, omitted_device_count=10**12)
    fake_api.add_node("c", status={"capacity": {GPU: str(10**12)}})
    reports = list_reports(fake_api)
    page = render_page(reports)
    assert "&lt;img src=x&gt;{{ 6 * 7 }}" in page
    assert ("<img" in page, "\x1b" in render_table(reports), len(page) < 30_000) == (False, False, True)


def test_large_cluster_gives_short_table_and_small_page(fake_api, add_node):
    for index in range(5000):
        add_node(f"gpu-{index}", faults=[XID_FAULT] * (index % 100 == 0), driver=f"580.{index % 97}")
    reports = list_reports(fake_api)
    lines, page = render_table(reports).splitlines(), render_page(reports)
    assert (len(lines) < 60, lines[-1]) == (True, "Hosts: 50 broken, 4950 healthy")
    assert "and 4960 more hosts, which accel_result lists" in lines
    assert re.findall(r'<a class="node (\w+)"', page) == ["broken"] * 50
    assert ("gpu-4998, gpu-4999" in page, len(page) < 600_000) == (True, True)
