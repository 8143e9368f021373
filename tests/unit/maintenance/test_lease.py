"""The lease renewal process. A real playbook runs the maintenance role against the fake API, served over HTTP."""

import json
import os
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import pytest
from ansible_collections.accel.k8s.plugins.module_utils._kube.client import ApiError
from ansible_collections.accel.k8s.plugins.plugin_utils._lease_renewal import renew_leases
from lab.shell import wait_until

pytestmark = pytest.mark.controller

PROJECT = Path(__file__).resolve().parents[3]
LEASE = 1
# Runs the command on this machine, if the options are those of the inventory.
FAKE_SSH = """#!/bin/sh
case "$*" in *Port=2222*operator*bastion.test*) ;; *) echo "unexpected arguments: $*" >&2; exit 255;; esac
for command; do :; done
exec sh -c "$command"
"""


@pytest.fixture
def server_url(fake_api):
    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *_arguments):
            pass

        def forward_request(self):
            url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
            try:
                query = dict(parse_qsl(url.query))
                status, response = (
                    200,
                    fake_api.send_request(self.command, url.path, json.loads(body or "null"), **query),
                )
            except ApiError as error:
                status, response = error.status, {"message": str(error)}
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(response).encode())

        do_GET = do_PATCH = forward_request

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def start_playbook(fake_api, server_url, tmp_path):
    """Return a function that starts the maintenance of the Node gpu. It lasts until tmp_path/done exists."""
    fake_api.add_node("gpu")
    tasks_path = tmp_path / "roles/slow/tasks/main.yml"
    tasks_path.parent.mkdir(parents=True)
    tasks_path.write_text(json.dumps([{"ansible.builtin.wait_for": {"path": str(tmp_path / "done"), "timeout": 150}}]))
    task = {"ansible.builtin.import_role": {"name": "accel.k8s.maintenance", "tasks_from": "batch"}}
    (tmp_path / "play.yml").write_text(json.dumps([{"hosts": "gpu", "gather_facts": False, "tasks": [task]}]))
    (tmp_path / "ssh").write_text(FAKE_SSH)
    (tmp_path / "ssh").chmod(0o755)
    bastion = {"ansible_host": "bastion.test", "ansible_port": 2222, "ansible_user": "operator"}
    hosts = {
        "gpu": {"ansible_connection": "local"},
        "bastion": bastion | {"ansible_ssh_executable": str(tmp_path / "ssh")},
    }
    inventory_path = tmp_path / "hosts.json"
    inventory_path.write_text(json.dumps({"all": {"hosts": hosts}}))
    processes = []

    def start_process(kube_host):
        variables = {
            "ansible_python_interpreter": sys.executable,
            "accel_kube_host": kube_host,
            "_accel_plan": {"node": "gpu"},
            "_accel_run_id": "5f0c",
            "_accel_claim": {"node": "gpu", "limit": 1, "lease": LEASE, "had_failed": False, "operation": "upgrade"},
            "_accel_operation": {"name": "upgrade", "role": "slow", "tasks_from": "main"},
        }
        command = [
            Path(sys.executable).with_name("ansible-playbook"),
            "-i",
            inventory_path,
            "-e",
            json.dumps(variables),
        ]
        environment = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
        environment |= {"ANSIBLE_CONFIG": str(PROJECT / "ansible.cfg"), "ANSIBLE_HOME": str(tmp_path / "home")}
        environment |= {"K8S_AUTH_HOST": server_url, "K8S_AUTH_API_KEY": "token", "ANSIBLE_NOCOLOR": "1"}
        with (tmp_path / "output").open("w") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            processes.append(subprocess.Popen([*command, tmp_path / "play.yml"], env=environment, **streams))
        return processes[-1]

    yield start_process
    (tmp_path / "done").touch()
    for process in processes:
        process.kill()
        process.wait()


@pytest.mark.parametrize("kube_host", ["localhost", "bastion"])
def test_renewal_continues_after_error_and_playbook_reports_it(
    start_playbook, fake_api, get_state, tmp_path, kube_host
):
    process = start_playbook(kube_host)
    wait_until("the claim", lambda: get_state().state or process.poll() is not None, interval=0.05)
    fake_api.inject_error("PATCH", "/gpu$", 403, "renewal forbidden", count=1)
    wait_until("three renewals", lambda: get_state().renewal_count >= 3 or process.poll() is not None, interval=0.05)
    (tmp_path / "done").touch()
    status, output = process.wait(), " ".join((tmp_path / "output").read_text().split())
    assert status == 0, output
    assert "A lease renewal failed during the maintenance of Node gpu" in output
    assert "renewal forbidden" in output
    assert get_state().state is None


def test_renewal_stops_when_playbook_is_killed(start_playbook, get_state, tmp_path):
    process = start_playbook("localhost")
    wait_until("three renewals", lambda: get_state().renewal_count >= 3 or process.poll() is not None, interval=0.05)
    assert process.poll() is None, (tmp_path / "output").read_text()
    process.kill()
    process.wait()
    time.sleep(LEASE)  # a renewal may be in flight
    state = get_state()
    time.sleep(LEASE)
    assert get_state() == state


def test_renew_leases_renews_nothing_if_playbook_has_exited():
    with subprocess.Popen(["true"]) as playbook:
        playbook.wait()
    calls = []
    renew_leases(
        lambda: calls.append("renewal") or {"nodes": {"gpu": {"failed": False, "is_held": False}}}, 0, playbook.pid
    )
    assert calls == []


def test_renew_leases_logs_errors_and_returns_when_no_lease_is_held(capsys):
    outcomes = [
        {"nodes": {"a": {"failed": False, "is_held": True}, "b": {"failed": False, "is_held": False}}},
        OSError("connection\nrefused"),
        {"nodes": {"a": {"failed": True, "msg": "forbidden"}, "b": {"failed": False, "is_held": False}}},
        {"nodes": {"a": {"failed": False, "is_held": False}}},
    ]

    def run_renewal():
        if isinstance(outcome := outcomes.pop(0), Exception):
            raise outcome
        return outcome

    renew_leases(run_renewal, 0, os.getpid())
    assert (outcomes, capsys.readouterr().err) == ([], "connection refused\na: forbidden\n")
