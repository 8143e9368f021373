"""The role and its action plugin, on simulated roots with a local connection."""

import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

PROJECT = Path(__file__).resolve().parents[3]


@pytest.mark.controller
def test_role_stores_archive_or_explains_why_not(machine, tmp_path):
    nodes = {name: machine("amd", "MI300X", 1) for name in ("../escape", "damaged", "unwritable")}
    nodes["no-device"] = machine()
    nodes["damaged"].write_files({"/var/lib/accel/stack.json": "{"})
    hosts = {name: {"simulated_root": str(node.root)} for name, node in nodes.items()}
    hosts["damaged"] |= {"accel_diagnostics_host": "localhost", "accel_diagnostics_directory": f"{tmp_path}/copied"}
    hosts["unwritable"]["accel_diagnostics_directory"] = "play.json/below-a-file"
    variables = {"ansible_connection": "local", "ansible_python_interpreter": sys.executable}
    defaults = {f"accel.k8s.{name}": {"root": "{{ simulated_root }}"} for name in ("device_scan", "_diagnostics")}
    play = {"hosts": "all", "gather_facts": False, "module_defaults": defaults, "roles": ["accel.k8s.diagnostics"]}
    (tmp_path / "hosts.json").write_text(json.dumps({"all": {"hosts": hosts, "vars": variables}}))
    (tmp_path / "play.json").write_text(json.dumps([play]))

    output = subprocess.run(
        [sys.executable, "-m", "ansible.cli.playbook", "--inventory=hosts.json", "play.json"],
        cwd=tmp_path,
        env={**os.environ, "ANSIBLE_COLLECTIONS_PATH": str(PROJECT / "collections"), "ANSIBLE_PIPELINING": "1"},
        input="",
        capture_output=True,
        text=True,
        check=False,
    ).stdout

    assert output.count("changed=0") == len(nodes), output
    assert output.count("failed=1") == 1, output
    assert "Set accel_diagnostics_directory" in output
    assert "This host has no device" in output
    (local_archive,), (copied_archive,) = (tmp_path / "accel-diagnostics").iterdir(), (tmp_path / "copied").iterdir()
    assert local_archive.name.startswith("_._escape-")
    for path, expected_text in ((local_archive, "MI300X"), (copied_archive, "stack.json is damaged")):
        assert str(path) in output
        assert path.stat().st_mode & 0o777 == 0o600
        with tarfile.open(path) as tar:
            assert expected_text in tar.extractfile(tar.next()).read().decode()
