"""status.yml as a user runs it, against an HTTP server that serves a list of Nodes."""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest

from ..support.reporting_nodes import XID_FAULT, build_reporting_node

PROJECT = Path(__file__).resolve().parents[3]


@pytest.fixture
def run_status(tmp_path):
    """Return a function that runs status.yml while the server responds with `nodes`, or with 403 if that is None."""

    def run_playbook(nodes, *arguments):
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                self.send_response(403 if nodes is None else 200)
                self.end_headers()
                self.wfile.write(json.dumps({"items": nodes, "metadata": {}, "message": "forbidden"}).encode())

        with HTTPServer(("127.0.0.1", 0), Handler) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            environment = {
                "PATH": os.environ["PATH"],
                "LANG": "C.UTF-8",
                "HOME": str(tmp_path),
                "ANSIBLE_COLLECTIONS_PATH": str(PROJECT / "collections"),
                "ANSIBLE_SHOW_CUSTOM_STATS": "1",
                "K8S_AUTH_HOST": f"http://127.0.0.1:{server.server_port}",
            }
            process = subprocess.run(
                [sys.executable, "-m", "ansible.cli.playbook", PROJECT / "status.yml", *arguments],
                cwd=tmp_path,
                env=environment,
                input="",
                capture_output=True,
                text=True,
                check=False,
            )
            server.shutdown()
        _output, separator, stats = process.stdout.rpartition("\tRUN: ")
        hosts = json.loads(stats)["accel_result"]["hosts"] if separator else {}
        states = {name: host["state"] for name, host in hosts.items()}
        return SimpleNamespace(status=process.returncode, output=process.stdout + process.stderr, states=states)

    return run_playbook


def test_faulty_node_fails_run_after_all_outputs(run_status, tmp_path):
    fault = {**XID_FAULT, "message": "Xid 79 {{ 6 * 7 }}"}
    result = run_status([build_reporting_node("a"), build_reporting_node("b", faults=[fault])])
    assert (result.status, result.states) == (2, {"b": "broken", "a": "healthy"}), result.output
    assert result.output.count("Xid 79 {{ 6 * 7 }}") == 2
    assert "1 of 2 nodes" in (tmp_path / "accel-report.html").read_text()


def test_check_mode_writes_no_page_and_accepted_code_passes(run_status, tmp_path):
    nodes = [build_reporting_node("a", faults=[XID_FAULT])]
    result = run_status(nodes, "--check", "--extra-vars=accel_verify_accept=device-unhealthy")
    assert (result.status, result.states) == (0, {"a": "warning"}), result.output
    assert not (tmp_path / "accel-report.html").exists()


def test_module_runs_on_kube_host(run_status, tmp_path):
    variables = {"ansible_connection": "local", "ansible_python_interpreter": sys.executable}
    inventory = {"all": {"hosts": {"bastion": variables}, "vars": {"accel_kube_host": "bastion"}}}
    (tmp_path / "hosts.json").write_text(json.dumps(inventory))
    result = run_status([build_reporting_node("a")], "--inventory=hosts.json")
    assert (result.status, result.states) == (0, {"a": "healthy"}), result.output
    assert "localhost -> bastion" in result.output


@pytest.mark.parametrize(
    ("nodes", "arguments", "message"),
    [
        (None, [], "refused GET /api/v1/nodes (403)"),
        ([], ["--extra-vars=accel_status_selector=rack=1"], "No Node matches accel_status_selector"),
        ([], ["--inventory=gpu-1,", "--limit=gpu-1"], "--limit"),
    ],
    ids=["forbidden", "selector", "limit"],
)
def test_run_without_data_fails(run_status, nodes, arguments, message):
    result = run_status(nodes, *arguments)
    assert (bool(result.status), message in result.output, result.states) == (True, True, {}), result.output
