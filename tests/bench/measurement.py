"""What the benchmark's parts share."""

from __future__ import annotations

import os
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from ansible_collections.accel.k8s.plugins.module_utils._kube.client import CONNECTION_OPTIONS, Client
from lab import control_plane
from lab.extras.stock_collections import STOCK_COLLECTIONS
from lab.settings import KUBECONFIG, PROJECT, LabError
from lab.shell import report_progress

PLAYBOOKS = Path(__file__).with_name("playbooks")
SMALLEST = "gpus-8"
"""The node of the `bench` lab for which the targets are set."""


class Row(NamedTuple):
    name: str
    value: float
    target: float
    met: bool
    basis: str


def build_max_row(name: str, value: float, target: float, basis: str = "") -> Row:
    return Row(name, round(value, 2), target, value <= target, basis)


def build_min_row(name: str, value: float, target: float, basis: str = "") -> Row:
    return Row(name, round(value, 2), target, value >= target, basis)


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    """Of the controller's largest process."""
    calls: int
    writes: int


def measure_playbook(playbook: Path, *arguments: object, expected_status: int = 0) -> Cost:
    return measure_command(playbook.name, "ansible-playbook", playbook, *arguments, expected_status=expected_status)


def measure_module(module: str, *arguments: object) -> Cost:
    return measure_command(module, "ansible", "all", f"--module-name={module}", *arguments)


def measure_command(name: str, *arguments: object, expected_status: int = 0) -> Cost:
    command = list(map(str, arguments))
    environment = {**os.environ, "ANSIBLE_COLLECTIONS_PATH": f"{PROJECT}/collections:{STOCK_COLLECTIONS}"}
    earlier = len(control_plane.read_playbook_requests())
    with report_progress(f"running {name}"), tempfile.TemporaryFile("w+") as log:
        started = time.monotonic()
        process = subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        _pid, status, usage = os.wait4(process.pid, 0)
        seconds = time.monotonic() - started
        if os.waitstatus_to_exitcode(status) != expected_status:
            log.seek(0)
            raise LabError(f"{name} did not exit with status {expected_status}:\n{log.read()[-3000:]}")
    verbs = [request["verb"] for request in control_plane.read_playbook_requests()[earlier:]]
    return Cost(seconds, usage.ru_maxrss / 1024, len(verbs), sum(verb not in ("get", "list") for verb in verbs))


def stop_controllers() -> None:
    """Suspend the controllers, which would taint 5,000 Nodes that have no kubelet."""
    for name in control_plane.CONTROLLERS:
        control_plane.send_signal(name, signal.SIGSTOP)


def create_admin_client() -> Client:
    return Client({**dict.fromkeys(CONNECTION_OPTIONS), "kubeconfig": str(KUBECONFIG)})


def format_durations(first: Cost, second: Cost) -> str:
    return f"{first.seconds:.1f} s beside {second.seconds:.1f} s"
