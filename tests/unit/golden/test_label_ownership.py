"""The annotation accel.node/owned, on a Node that release d52e777 labeled."""

import json
from pathlib import Path

import pytest
from ansible_collections.accel.k8s.plugins.module_utils._kube.label_ownership import (
    LabelRequest,
    plan_labels,
    reconcile_labels,
)
from ansible_collections.accel.k8s.plugins.module_utils._node_metadata.label_plan import ALL_GROUPS, LabelPolicy

GOLDEN_PATH = Path(__file__).parent / "d52e777" / "labeled_node.json"
REQUESTS_BY_GROUP = {
    "gfd": LabelRequest(
        "gpu-1",
        None,
        {"accel.node/present": "true", "example.com/rack": "r12"},
        taints=[{"key": "nvidia.com/gpu", "value": "present", "effect": "NoSchedule"}],
    ),
    "stack": LabelRequest("gpu-1", None, {"stack.accel.node/hardware": "watched"}),
}


@pytest.fixture
def release_node():
    return json.loads(GOLDEN_PATH.read_text())


def test_annotation_equals_release_output(fake_api, release_node):
    node = fake_api.add_node("gpu-1")
    for group, request in REQUESTS_BY_GROUP.items():
        reconcile_labels(fake_api, node, request, LabelPolicy("present", group, prune=True), check_mode=False)
    assert node["metadata"]["annotations"] == release_node["metadata"]["annotations"]
    assert (node["metadata"]["labels"], node["spec"]) == (release_node["metadata"]["labels"], release_node["spec"])


@pytest.mark.parametrize("group", REQUESTS_BY_GROUP)
def test_release_node_requires_no_change(release_node, group):
    result, _patch = plan_labels(release_node, REQUESTS_BY_GROUP[group], LabelPolicy("present", group, prune=True))
    assert not result["changed"]


def test_removal_covers_everything_that_release_wrote(release_node):
    request, policy = LabelRequest("gpu-1", None, {}), LabelPolicy("absent", ALL_GROUPS, prune=True)
    _result, patch = plan_labels(release_node, request, policy)
    assert patch == {
        "metadata": {key: dict.fromkeys(release_node["metadata"][key]) for key in ("labels", "annotations")},
        "spec": {"taints": []},
    }
