"""The agent's zipapp."""

import io
import json
import re
import subprocess
import sys
import zipfile

from ansible_collections.accel.k8s.plugins.plugin_utils import _agent_package

PACKED_PACKAGES = {
    "_agent",
    "_allocation",
    "_backend",
    "_kubeconfig",
    "_kubelet",
    "_model",
    "_node_metadata",
    "_problems",
    "_registry",
    "_scan",
    "_system",
    "_vendors",
}


def test_package_is_reproducible():
    program = _agent_package.build_zipapp()
    assert {entry.date_time for entry in zipfile.ZipFile(io.BytesIO(program)).infolist()} == {(1980, 1, 1, 0, 0, 0)}
    assert program == _agent_package.build_zipapp.__wrapped__()


def test_package_contains_only_code_that_agent_needs():
    names = "\n".join(zipfile.ZipFile(io.BytesIO(_agent_package.build_zipapp())).namelist())
    assert set(re.findall(r"module_utils/(\w+)/", names)) == PACKED_PACKAGES
    assert set(re.findall(r"_registry/(\w+)\.py", names)) == {"spec", "discovery", "metrics"}
    assert re.findall(r"/_agent/(\w+)\.py", names) == ["files", "stop_report"]


def test_package_checks_config_without_site_packages(tmp_path):
    (tmp_path / "agent.pyz").write_bytes(_agent_package.build_zipapp())

    def check_config(**config):
        (tmp_path / "config").write_text(
            json.dumps({"version": 1, "health_interval": 30, "feature_file": None, **config})
        )
        command = [sys.executable, "-I", "-S", tmp_path / "agent.pyz", "check", "--libraries", tmp_path / "config"]
        return subprocess.run(command, capture_output=True, text=True, check=False).stderr

    assert check_config(settings={}) == ""
    assert check_config(settings={}, metrics={"address": "", "port": 9400, "interval": 30}) == ""
    assert "unknown vendor acme" in check_config(settings={"vendors": ["acme"]})


def test_package_compiles_each_module_once(tmp_path):
    (tmp_path / "agent.pyz").write_bytes(_agent_package.build_zipapp())
    script = (
        "import runpy, sys; sys.addaudithook(lambda event, details: event == 'compile' and print(details[1]));"
        "runpy.run_path('agent.pyz')"
    )
    command = [sys.executable, "-I", "-S", "-c", script, "--help"]
    names = subprocess.check_output(command, cwd=tmp_path, text=True).split()
    assert sum(name.endswith("_scan/scan.py") for name in names) == 1
