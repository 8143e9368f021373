"""The agent's labels, beside those that the gfd role writes."""

import pytest
from ansible_collections.accel.k8s.agent.node.labels import DRIFT_TIMEOUT, RESTRICTED_KEY_PATTERN
from ansible_collections.accel.k8s.plugins.module_utils._agent.files import NODE_RECORD

from .conftest import NODE_NAME

COUNT = "nvidia.com/gpu.count"
ROLE = "node-role.kubernetes.io/gpu"
TAINT = {"key": "nvidia.com/gpu", "value": "present", "effect": "NoSchedule"}


def test_agent_writes_no_labels_before_gfd_has_run(node):
    node.publish()
    assert node.get_labels() == {}


def test_labels_and_rules_follow_hardware_and_gfd_agrees(node):
    rules = {
        "example.com/healthy": "length(devices[?health == 'healthy'])",
        "example.com/os": "distribution.id",
        "nvidia.com/gpu.family": "distribution.missing",
    }
    options = {"labels": {"example.com/rack": "r1", "nvidia.com/gpu.memory": None}, "rules": rules, "taints": [TAINT]}
    node.run_gfd(**options)
    assert node.publish() == 1
    node.agent.control_hardware("card", 0, "sick")
    node.publish()
    labels = node.get_labels()
    assert [labels[key] for key in (COUNT, "example.com/healthy", "example.com/os")] == ["3", "3", "x"]
    assert not {"nvidia.com/gpu.memory", "nvidia.com/gpu.family"} & labels.keys()
    assert node.get_node()["spec"]["taints"] == [TAINT]
    assert not node.run_gfd(**options)


@pytest.mark.parametrize(
    "options",
    [
        {"labels": {"example.com/rack": "r2", COUNT: "99"}},
        {"labels": {COUNT: None}},
        {"rules": {COUNT: "'many'"}},
        {"uses_feature_file": True},
        {"settings": {"pci_labels": True}},
        {"is_maintained_by_agent": False},
        {"state": "absent"},
    ],
    ids=str,
)
def test_agent_does_not_undo_later_gfd_run(node, options):
    node.run_gfd({"example.com/rack": "r1"})
    node.publish()
    assert node.run_gfd(**options)
    expected = node.get_labels()
    node.agent.control_hardware("card", 0, "sick")
    node.restart_publisher()
    node.publish()
    assert [node.get_labels().get(key) for key in (COUNT, "example.com/rack")] == [
        expected.get(key) for key in (COUNT, "example.com/rack")
    ]


def test_new_node_gets_permitted_labels_back_after_agent_restart(node):
    node.run_gfd({ROLE: "", "example.com/rack": "r1"}, taints=[TAINT])
    node.publish()
    expected = {**node.get_labels(), "example.com/rack": "theirs"}
    del expected[ROLE], expected["nvidia.com/gfd.timestamp"]
    node.register_node({"example.com/rack": "theirs"})
    node.restart_publisher()
    assert node.publish() == 2
    assert node.get_labels().items() >= expected.items()
    assert (ROLE in node.get_labels(), node.get_node()["spec"]) == (False, {})
    node.restart_publisher()
    assert node.publish() == 0


def test_removed_labels_do_not_return_on_new_node(node):
    node.run_gfd()
    node.publish()
    node.run_gfd(state="absent")
    node.publish()
    node.register_node()
    node.publish()
    assert node.get_labels() == {}


def test_restricted_label_keeps_value_and_owner(node):
    options = {"rules": {ROLE: "length(devices[?health == 'healthy'])"}}
    node.run_gfd(**options)
    node.agent.control_hardware("card", 0, "sick")
    node.publish()
    assert (node.get_labels()[ROLE], node.get_labels()[COUNT]) == ("4", "3")
    node.run_gfd(**options)
    assert node.get_labels()[ROLE] == "3"


def test_change_by_another_writer_is_reverted_only_after_timeout(node):
    node.run_gfd()
    node.publish()
    node.api.patch_node(NODE_NAME, {"metadata": {"labels": {COUNT: "9"}}})
    node.publish()
    node.publish(seconds=DRIFT_TIMEOUT - 1)
    assert node.get_labels()[COUNT] == "9"
    node.publish()
    assert (node.get_labels()[COUNT], node.reconciler.is_update_due) == ("4", False)


def test_removal_between_read_and_patch_wins(node):
    node.run_gfd()
    node.agent.control_hardware("card", 0, "sick")
    removal = {"labels": dict.fromkeys(node.get_labels()), "annotations": None}
    node.api.add_hook(
        "PATCH", f"{NODE_NAME}$", lambda _request: node.api.patch_node(NODE_NAME, {"metadata": removal}), 1
    )
    node.publish()
    assert node.get_labels() == {}


def test_failing_tool_removes_no_label(node):
    node.run_gfd()
    expected = node.get_labels()
    node.agent.control_hardware("tool", "nvidia", "fail")
    node.agent.tick(refresh_tools=True)
    node.agent.tick(1000)
    node.publish()
    assert node.get_labels() == {**expected, "accel.node/count": "0"}
    assert node.get_condition()["status"] == "False"


def test_damaged_record_is_rebuilt(node):
    node.run_gfd()
    node.machine.write_files({NODE_RECORD.path: "{"})
    node.restart_publisher()
    node.publish()
    assert NODE_RECORD.read(node.machine.host)["uid"] == node.get_node()["metadata"]["uid"]


def test_restricted_keys_are_those_of_node_restriction():
    restricted = [ROLE, "node-restriction.kubernetes.io/a", "kubernetes.io/a", "a.k8s.io/b", "xnode.kubernetes.io/a"]
    allowed = ["node.kubernetes.io/npu.chip.name", "intel.feature.node.kubernetes.io/gpu", "Model", "notk8s.io/a"]
    assert list(filter(RESTRICTED_KEY_PATTERN.match, restricted + allowed)) == restricted
