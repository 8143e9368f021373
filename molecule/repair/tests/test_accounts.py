"""The job templates' playbooks, with their surveys' default answers and the accounts in awx/."""

import pytest
import yaml
from lab import cluster
from lab.cluster import Pod
from lab.control_plane import render_kubeconfig
from lab.settings import PROJECT
from repair.fixtures import GPU, RESET_FLAGS, get_address

pytestmark = pytest.mark.slow

TEMPLATES = yaml.safe_load((PROJECT / "awx/configs/templates.yml").read_text())["controller_templates"]
SURVEYS = {template["playbook"]: template["survey_spec"]["spec"] for template in TEMPLATES}


@pytest.fixture
def run_template(run_playbook, tmp_path):
    """Return a function that runs `playbook` on gpu-2 as the account accel-`name`. Its keywords are survey answers."""
    manifests = []

    def run_with_account(playbook, name, **answers):
        assert answers.keys() <= {question["variable"] for question in SURVEYS[playbook]}
        defaults = {
            question["variable"]: question["default"] for question in SURVEYS[playbook] if "default" in question
        }
        manifests.append(f"--filename={PROJECT}/awx/{name}-account.yml")
        cluster.run_kubectl("apply", manifests[-1])
        token = cluster.run_kubectl("create", "token", "--namespace=kube-system", f"accel-{name}").strip()
        (kubeconfig := tmp_path / "kubeconfig").write_text(render_kubeconfig(token))
        settings = {"accel_kubeconfig": str(kubeconfig), "accel_report_path": str(tmp_path / "report.html")}
        return run_playbook("--limit=gpu-2", playbook=playbook, **settings, **{**defaults, **answers})

    yield run_with_account
    cluster.run_kubectl("delete", "--ignore-not-found", *manifests)


def test_repair_template_evicts_and_resets_with_its_account(run_template, repair_lab):
    pod = Pod.create("gpu-2", {GPU: 1}).__enter__()
    repair_lab.inject_fault("gpu-2", repair_lab.get_card_index("gpu-2", pod), "xid {} 119")
    result = run_template("repair.yml", "repair", **RESET_FLAGS, accel_allow_evict_unmanaged="true")
    assert result.count_changes("gpu-2") > 0
    repair_lab.assert_in_service("gpu-2")
    assert cluster.get_object("pods")["items"] == []


def test_burn_in_template_removes_taint_with_its_account(run_template):
    cluster.run_kubectl("taint", "node", "gpu-2", "accel.node/burn-in=pending:NoSchedule")
    try:
        answers = {"accel_burn_in_level": "short", "accel_burn_in_seconds": 1}
        devices = f"{get_address(0)}, {get_address(1)}"
        result = run_template("burn_in.yml", "burn-in", **answers, accel_burn_in_devices=devices)
        assert result.status == 0, result.output
        assert not cluster.get_object("node", "gpu-2")["spec"].get("taints")
    finally:
        cluster.run_kubectl("patch", "node", "gpu-2", '--patch={"spec": {"taints": null}}')
