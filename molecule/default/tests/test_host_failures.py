"""A host that fails does so with its cause, and the other hosts finish."""

import json
import re

import pytest
from lab import cluster
from lab.cluster import Pod

OWNERSHIP_ANNOTATION = "accel.node/owned"


@pytest.fixture
def write_inventory(tmp_path):
    def write_hosts(hosts):
        path = tmp_path / "hosts.json"
        path.write_text(json.dumps({"all": {"hosts": hosts}}))
        return path

    return write_hosts


@pytest.fixture
def temporary_label():
    """A label key that is removed from the Node enflame, and from its ownership record and template, after the test."""
    key = "example.com/order"
    annotations = cluster.get_object("node", "enflame")["metadata"]["annotations"]
    yield key
    records = {name: annotations[name] for name in (OWNERSHIP_ANNOTATION, "accel.node/label-template")}
    patch = {"metadata": {"labels": {key: None}, "annotations": records}}
    cluster.run_kubectl("patch", "node", "enflame", "--type=merge", f"--patch={json.dumps(patch)}")


@pytest.mark.parametrize(
    "order", [1, pytest.param(-1, marks=pytest.mark.slow)], ids=["failing hosts first", "failing hosts last"]
)
def test_site_isolates_failing_hosts(run_playbook, inject_fault, write_inventory, temporary_label, order):
    inject_fault("ascend", "tool", "ascend", "fail")
    hosts = {
        # The first host fails only in the cluster call that all hosts share.
        "nvidia": {"accel_labels": {"example.com/bad": "not a label"}},
        "unreachable": {"ansible_host": "10.77.0.10", "ansible_port": 1},
        "ascend": {},
        "cambricon": {"accel_kubeconfig": "/no/such/kubeconfig"},
        "plain": {},
        "enflame": {"accel_labels": {temporary_label: f"run{order}"}},
    }
    result = run_playbook(hosts=write_inventory(dict(list(hosts.items())[::order])))
    assert "'not a label' is not a label value" in result.get_failure("nvidia")
    assert "Connection refused" in result.get_failure("unreachable")
    assert "tool-failed" in result.get_failure("ascend")
    assert "dcmi module initialize failed" in result.get_failure("ascend")
    assert "cannot load /no/such/kubeconfig" in result.get_failure("cambricon")
    assert result.get_recap("enflame")["failed"] == result.get_recap("plain")["failed"] == 0
    assert cluster.get_labels("enflame")[temporary_label] == f"run{order}"
    assert cluster.get_labels("ascend")["accelerator"] == "huawei-Ascend910"


@pytest.mark.slow
def test_site_prints_table_with_rejected_host(run_playbook, write_inventory):
    sharing = [{"resource": "enflame.com/gcu", "replicas": 2}]
    with Pod.create("enflame", {"enflame.com/gcu": 1}) as pod:
        result = run_playbook(hosts=write_inventory({"ascend": {}, "enflame": {"accel_sharing": sharing}}))
    table = result.output.partition("FIRST BROKEN LINK")[2]
    assert dict(re.findall(r"^(\S+)  +(\w+)  ", table, re.MULTILINE)) == {"enflame": "failed", "ascend": "healthy"}
    assert pod.name in table
    assert [result.get_recap(name)["failed"] for name in ("ascend", "enflame")] == [0, 1]


@pytest.mark.destructive  # the node keeps the expected count of seven
def test_site_fails_for_missing_card_until_count_is_declared(run_playbook, inject_fault):
    inject_fault("enflame", "card", 3, "lost")
    failure = run_playbook("--limit=enflame").get_failure("enflame")
    assert "this node had 8 cards for enflame.com/gcu and has 7" in failure
    result = run_playbook("--limit=enflame", accel_expect={"enflame.com/gcu": 7})
    assert result.status == 0, result.output
    assert cluster.get_device_counts("enflame") == {"enflame.com/gcu": 7}
    assert cluster.get_labels("enflame")["enflame.com/gcu.count"] == "7"
