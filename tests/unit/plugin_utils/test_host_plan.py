"""The plan selects each role's work from the facts and the variables."""

from pathlib import Path

import pytest
import yaml
from ansible_collections.accel.k8s.plugins.plugin_utils._host_plan import HostPlan

ROLES_DIRECTORY = Path(__file__).resolve().parents[3] / "roles"
DEFAULTS = {
    name: value
    for path in ROLES_DIRECTORY.glob("*/defaults/main.yml")
    for name, value in yaml.safe_load(path.read_text()).items()
}
WORK_FIELDS = ("install_driver", "apply_partitions", "prepare_runtime", "deploy_daemonsets", "run_agent", "label_node")
MANAGED = {"node": "gpu-1", "is_accelerator_node": True, "is_managed": True}
EXTERNAL = {**MANAGED, "is_managed": False}
SKIPPED = {"node": None, "is_accelerator_node": False, "is_managed": False}
STALE_CDI = {"cdi": {"current": False, "links_at_boot": False}}
NO_DRIVER = {
    "drivers": {"nvidia": {"ready": False}},
    "complete": False,
    "problems": [
        {"code": "driver-not-bound", "severity": "error", "message": "no driver", "fix": "Install it."},
        {"code": "not-ours", "severity": "note", "message": "a display adapter", "fix": "None."},
    ],
}
LAYOUT = {"accel_mig_layout": [{"instances": {"1g.10gb": 7}}]}


def build_plan(facts=None, vendor="nvidia", **variables):
    all_facts = {
        "devices": [{"vendor": vendor}] * 2,
        "drivers": {vendor: {"ready": True}},
        "problems": [],
        "complete": True,
        "missing_driver_packages": [],
        "cdi": {"current": True, "links_at_boot": False},
        "stack": {},
        "mig_layout_stored": False,
        **(facts or {}),
    }
    host_variables = {"ansible_facts": {"accel": all_facts}, "ansible_check_mode": False, "_accel_admission": MANAGED}
    return HostPlan({**DEFAULTS, **host_variables, **variables}.__getitem__)


def list_work(plan):
    return {field for field in WORK_FIELDS if getattr(plan, field)}


def test_settings_role_declares_every_field():
    declared = yaml.safe_load((ROLES_DIRECTORY / "settings/vars/main.yml").read_text())["_accel_plan"]
    fields = [name for name, member in vars(HostPlan).items() if isinstance(member, property) and name[0] != "_"]
    assert declared == {field: f"{{{{ lookup('accel.k8s._host_plan', '{field}') }}}}" for field in fields}


@pytest.mark.parametrize(
    ("facts", "variables", "expected"),
    [
        ({}, {}, set()),
        (NO_DRIVER, {}, {"install_driver"}),
        ({}, {"accel_driver_nvidia_version": "580.1"}, {"install_driver"}),
        ({}, LAYOUT, {"apply_partitions"}),
        ({"mig_layout_stored": True}, {}, {"apply_partitions"}),
        ({}, {"accel_toolkit_runtime": "yes"}, {"prepare_runtime"}),
        ({}, {"accel_toolkit_runtime": "false"}, set()),
        (STALE_CDI, {}, {"prepare_runtime"}),
        (STALE_CDI, {"_accel_runs_all_roles": True}, set()),
        ({"cdi": {"current": True, "links_at_boot": True}}, {"_accel_runs_all_roles": True}, {"prepare_runtime"}),
        ({"stack": {"provider": "vendor"}}, {}, {"deploy_daemonsets"}),
    ],
)
def test_plan_selects_roles_under_agent_provider(facts, variables, expected):
    assert list_work(build_plan(facts, **variables)) == {"run_agent", "label_node", *expected}


@pytest.mark.parametrize("admission", [EXTERNAL, SKIPPED])
def test_plan_is_empty_for_unmanaged_host(admission):
    plan = build_plan({**NO_DRIVER, **STALE_CDI}, **LAYOUT, accel_toolkit_runtime=True, _accel_admission=admission)
    assert list_work(plan) == set()


@pytest.mark.parametrize(
    ("vendor", "provider", "is_requested", "has_handler", "creates_links"),
    [
        ("nvidia", "vendor", False, True, True),
        ("nvidia", "daemonset", False, False, False),
        ("nvidia", "agent", True, True, False),
        ("ascend", "vendor", False, False, False),
        ("ascend", "vendor", True, True, False),
        ("amd", "vendor", True, False, False),
    ],
)
def test_plan_selects_runtime_handlers(vendor, provider, is_requested, has_handler, creates_links):
    plan = build_plan(vendor=vendor, accel_provider=provider, accel_toolkit_runtime=is_requested)
    assert (plan.runtime_handlers, plan.create_links_at_boot) == ([vendor] * has_handler, creates_links)


def test_plan_skips_features_of_vendor_without_backends():
    plan = build_plan(vendor="acme", **LAYOUT, accel_toolkit_runtime=True)
    assert (list_work(plan), plan.device_vendors) == ({"run_agent", "label_node"}, ["acme"])


def test_scan_error_lists_only_errors():
    assert build_plan(NO_DRIVER).scan_error == "driver-not-bound: no driver. Install it."


def test_check_mode_defers_roles_until_driver_is_installed():
    plan = build_plan(NO_DRIVER, **LAYOUT, accel_provider="daemonset", ansible_check_mode=True)
    assert (plan.scan_error, list_work(plan)) == ("", {"install_driver"})


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, False),
        ({"_accel_scan_is_current": True}, True),
        ({"_accel_scan_is_current": True, "_accel_admission": SKIPPED}, True),
        ({"_accel_scan_is_current": True, "_accel_admission": EXTERNAL}, False),
        ({"_accel_scan_is_current": True, "accel_test_pods": "true"}, False),
        ({"ansible_check_mode": True, "accel_test_pods": True}, True),
        ({"ansible_check_mode": True, "_accel_admission": {}}, False),
        ({"ansible_check_mode": True, "_accel_verify_current_state": True}, False),
    ],
)
def test_verification_reuses_only_current_scan(variables, expected):
    assert build_plan(**variables).reuse_scan == expected


@pytest.mark.parametrize(("revision", "expected"), [(None, True), ("1d98", False)])
def test_upgrade_compares_agent_only_if_it_is_not_settled(revision, expected):
    assert build_plan({"agent": {"settled": revision}}).compare_agent is expected
