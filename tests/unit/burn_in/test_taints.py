import pytest
from ansible_collections.accel.k8s.plugins.module_utils._burn_in.node_taints import TaintRequest, apply_taints
from ansible_collections.accel.k8s.plugins.module_utils._kube.burn_in_taints import RESULT_TAINT, get_taints
from ansible_collections.accel.k8s.plugins.module_utils._verify.node_state import find_cordon_problems

OTHER_TAINT = {"key": "example.com/other", "effect": "NoExecute", "timeAdded": "2026-01-01T00:00:00Z"}


def run_step(api, step, *, check_mode=False, **entry):
    request = TaintRequest.from_dict({"node": "gpu", "resources": ["nvidia.com/gpu"], **entry})
    return apply_taints(api, step, request, check_mode=check_mode).get("changed", False)


@pytest.mark.parametrize(
    ("labels", "capacity", "is_new"),
    [({}, "0", True), ({}, "8", False), ({"accel.node/present": "true"}, "0", False)],
)
def test_admit_taints_only_new_node(fake_api, labels, capacity, is_new):
    fake_api.add_node("gpu", labels, status={"capacity": {"nvidia.com/gpu": capacity}})
    assert run_step(fake_api, "admit", check_mode=True) == is_new
    assert not get_taints(fake_api.get_node("gpu"))
    assert [run_step(fake_api, "admit"), run_step(fake_api, "admit")] == [is_new, False]
    assert [problem.code for problem in find_cordon_problems(fake_api.get_node("gpu"))] == [
        "node-burn-in-taint"
    ] * is_new


@pytest.mark.parametrize(
    ("before", "verdict", "is_required", "expected"),
    [
        ("pending", "passed", False, None),
        ("pending", "untested", True, "pending"),
        ("pending", "failed", False, "failed"),
        ("failed", "untested", True, "failed"),
        (None, "failed", True, "failed"),
        (None, "failed", False, None),
        (None, "untested", True, None),
    ],
)
def test_end_keeps_taint_until_node_passes(fake_api, before, verdict, is_required, expected):
    taints = [OTHER_TAINT] + [{"key": RESULT_TAINT, "value": before, "effect": "NoSchedule"}] * bool(before)
    fake_api.add_node("gpu", spec={"taints": taints})
    assert not run_step(fake_api, "begin")
    assert "accel.node/burn-in-running" in get_taints(fake_api.get_node("gpu"))
    assert run_step(fake_api, "end", verdict=verdict, required=is_required) == (before != expected)
    assert get_taints(fake_api.get_node("gpu")) == ({RESULT_TAINT: expected} if expected else {})
    run_step(fake_api, "remove")
    assert fake_api.get_node("gpu")["spec"]["taints"] == [OTHER_TAINT]
