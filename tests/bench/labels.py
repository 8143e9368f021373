"""Labelling Nodes that are API objects only, beside kubernetes.core.k8s called for each host."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from ansible_collections.accel.k8s.plugins.module_utils._kube.nodes import NODES_PATH, NodeRequest, run_for_nodes
from lab.settings import WORK_DIRECTORY
from measurement import (
    PLAYBOOKS,
    Cost,
    Row,
    build_max_row,
    build_min_row,
    create_admin_client,
    format_durations,
    measure_playbook,
    stop_controllers,
)

ACCEL, STOCK = PLAYBOOKS / "label.yml", PLAYBOOKS / "label_stock.yml"


def measure() -> Iterator[Row]:
    stop_controllers()
    client = create_admin_client()

    def measure_labelling(count: int, value: str, playbook: Path = ACCEL) -> Cost:
        inventory = WORK_DIRECTORY / "labelled.ini"
        inventory.write_text(f"node-[0001:{count:04}] ansible_connection=local\n")
        return measure_playbook(playbook, "-i", inventory, "-e", f"rack={value}")

    def add_nodes(first: int, last: int) -> None:
        requests = [NodeRequest(f"node-{number:04}", None) for number in range(first, last + 1)]
        run_for_nodes(
            requests, lambda request: client.send_request("POST", NODES_PATH, {"metadata": {"name": request.node}})
        )

    add_nodes(1, 100)
    measured, stock = measure_labelling(100, "a"), measure_labelling(100, "b", STOCK)
    yield build_min_row(
        "label 100 Nodes: times faster than stock",
        stock.seconds / measured.seconds,
        20,
        format_durations(measured, stock),
    )
    add_nodes(101, 500)
    small = measure_labelling(500, "c")
    add_nodes(501, 5000)
    large, repeat = measure_labelling(5000, "d"), measure_labelling(5000, "d")
    yield build_max_row(
        "label 5,000 Nodes: times the time of 500", large.seconds / small.seconds, 10, format_durations(large, small)
    )
    yield build_max_row("label 5,000 Nodes again: writes", repeat.writes, 0, f"{repeat.seconds:.1f} s")
