"""The agent's memory, idle cost and latencies, on each node of the `bench` lab."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path

from condition import compute_max_latency, watch_failures
from lab import cluster
from lab.settings import PROJECT, load_nodes
from lab.shell import report_progress, run_command
from measurement import SMALLEST, Row, build_max_row, measure_playbook
from quiet import start_quiet_period

TARGETS = {
    "idle": 0.5,
    "Allocate": 5,
    "preferred": 5,
    "vanished": 1000,
    "Xid": 50,
    "condition": 1000,
    "new": 100,
    "resident": 40,
}


def measure() -> Iterator[Row]:
    measure_playbook(PROJECT / "site.yml")
    probe = Path(__file__).with_name("agent_probe.py").read_text()
    figures = {}
    for node in load_nodes("bench"):
        with report_progress(f"measuring the agent on {node.name}"), watch_failures(node.name) as failure_times:
            output = json.loads(run_command("ssh", node.name, "python3", stdin=probe))
        latency = compute_max_latency(output["xid_times"], failure_times)
        figures[node.name] = {**output["figures"], "condition after an Xid, slowest (ms)": 1000 * latency}
        if node.name == SMALLEST:
            start_quiet_period()
        growth = sum(cluster.get_device_counts(node.name).values()) / sum(cluster.get_device_counts(SMALLEST).values())
        for name, value in figures[node.name].items():
            title, target = f"agent, {node.name}: {name}", TARGETS[name.split()[0]]
            if value <= target or node.name == SMALLEST:
                yield build_max_row(title, value, target)
            else:  # it may exceed the target, if it grows no faster than the list of devices
                yield build_max_row(
                    f"{title}, times that of {SMALLEST}",
                    value / figures[SMALLEST][name],
                    growth,
                    f"{value:.2f}, over {target}",
                )
