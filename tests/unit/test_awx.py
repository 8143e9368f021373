"""The surveys of the AWX job templates, and the accounts for single playbooks."""

from itertools import product
from pathlib import Path

import pytest
import yaml
from ansible_collections.accel.k8s.plugins.plugin_utils._variables import load_declared_variables

PROJECT = Path(__file__).resolve().parents[2]
DECLARED = load_declared_variables()
TEMPLATES = yaml.safe_load((PROJECT / "awx/configs/templates.yml").read_text())["controller_templates"]


@pytest.mark.parametrize("template", TEMPLATES, ids=lambda template: template["playbook"])
def test_survey_asks_for_declared_variables_and_permits_nothing_by_default(template):
    assert (PROJECT / template["playbook"]).exists()
    for question in template["survey_spec"]["spec"]:
        option = DECLARED[question["variable"]]
        choices = ["false", "true"] if option["type"] == "bool" else option.get("choices")
        assert question.get("choices") == choices
        assert question["type"] == ("multiplechoice" if choices else "integer" if option["type"] == "int" else "text")
        assert question.get("default") == ("false" if option["type"] == "bool" else None)


def list_permissions(path, role_name):
    items = yaml.safe_load(path.read_text())["items"]
    (role,) = (item for item in items if item["kind"] == "ClusterRole" and item["metadata"]["name"] == role_name)
    return {entry for rule in role["rules"] for entry in product(rule["apiGroups"], rule["resources"], rule["verbs"])}


@pytest.mark.parametrize("name", ["status", "repair", "burn-in"])
def test_account_has_subset_of_general_permissions(name):
    permissions = list_permissions(PROJECT / f"awx/{name}-account.yml", f"accel-{name}")
    assert set() < permissions < list_permissions(PROJECT / "docs/examples/rbac.yml", "accel-k8s")
