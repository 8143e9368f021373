"""The plan of the agent's installation, and the facts that derive from it."""

from unittest import mock

import pytest
from ansible_collections.accel.k8s.plugins.module_utils._agent import installation
from ansible_collections.accel.k8s.plugins.module_utils._agent.files import (
    CONFIG,
    LAUNCHER,
    UNIT_FILE,
    NodeConfig,
    StoredConfig,
    serialize_config,
)
from ansible_collections.accel.k8s.plugins.module_utils._agent.installation import InstallRequest, plan_install
from ansible_collections.accel.k8s.plugins.module_utils._errors import AccelError
from ansible_collections.accel.k8s.plugins.module_utils._system.systemd import Unit

STORED_CONFIG = StoredConfig({"timeout": 30}, 30.0, 600.0, None, None)


@pytest.fixture
def node(machine):
    return machine("nvidia", "H100")


def test_plan_lists_changes_without_applying_them(node):
    with mock.patch.object(Unit, "get_properties", return_value={}):
        plan = plan_install(node.host, InstallRequest(STORED_CONFIG, "new", as_service=True), None)
    assert (plan.replaces_program, plan.replaces_config, plan.unit_actions_after) == (True, True, ["enable", "restart"])
    assert {CONFIG.path, LAUNCHER, UNIT_FILE} <= {file.path for file in plan.files}
    assert not any(node.host.exists(file.path) for file in plan.files)


def test_plan_is_empty_once_files_are_written(node):
    request = InstallRequest(STORED_CONFIG, "digest", as_service=False)
    for file in plan_install(node.host, request, "digest").files:
        file.apply(node.host)
    assert not plan_install(node.host, request, "digest").to_result()["changed"]


def test_plan_stops_service_when_pod_runs_agent(node):
    node.write_files({UNIT_FILE: "[Unit]"})
    plan = plan_install(node.host, InstallRequest(STORED_CONFIG, "digest", as_service=False), "digest")
    assert (plan.unit_actions_before, plan.unit_actions_after) == (["stop", "disable"], ["daemon-reload"])


def test_pod_revision_depends_on_kubeconfig_and_not_on_node_name(node):
    def get_revision(node_config):
        request = InstallRequest(STORED_CONFIG._replace(node=node_config), "digest", as_service=False)
        return plan_install(node.host, request, "digest").to_result()["revision"]

    first, second = (get_revision(NodeConfig(name, "kubelet")) for name in ("gpu-1", "gpu-2"))
    assert first == second != get_revision(None)


@pytest.mark.parametrize(
    "text",
    [
        None,
        "{",
        '{"version": 2}',
        '{"version": 1, "settings": null}',
        serialize_config(STORED_CONFIG._replace(settings={"custom": [3]})),
    ],
)
def test_damaged_config_has_no_current_revision(node, text):
    node.write_files({CONFIG.path: text} if text else {})
    assert installation._find_current_revision(node.host, "digest", node.get_scan_result()) is None


def test_current_revision_suppresses_only_expected_errors(node):
    node.write_files({CONFIG.path: serialize_config(STORED_CONFIG)})
    with mock.patch.object(installation, "plan_install", side_effect=[AccelError("in use"), KeyError("bug")]):
        assert installation._find_current_revision(node.host, "digest", None) is None
        with pytest.raises(KeyError):
            installation._find_current_revision(node.host, "digest", None)
