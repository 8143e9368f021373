"""Runs each CUDA test in a worker process under a timeout, and assigns the results to the cards."""

from __future__ import annotations

import json
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from ...._backend.burn_in import METRICS, BurnInContext, Card, OutcomeStatus
from ...._host import Host, ToolTimeoutError
from ...._model.device import Device
from ...._python_process import build_python_command
from . import worker

LIBRARY_NAME = "libcuda.so.1"
WORKER_GRACE_PERIOD = 120.0
"""Seconds that a worker may take beyond its load. Without persistence mode, initialization is slow."""
LOAD_SHARES = {"memory": 1 / 3, "arithmetic": 2 / 3}


class WorkerResult(NamedTuple):
    status: OutcomeStatus
    message: str | None
    measurements: dict[str, float]


def run_suite(context: BurnInContext, cards: list[Card]) -> None:
    for test, share in LOAD_SHARES.items():
        if cards:
            _run_load(context, cards, test, context.seconds * share)
            cards = _filter_passing_cards(cards)
    # One card at a time, because cards share PCIe switches and the host's memory bandwidth.
    for card in cards:
        context.report_progress(f"host copy on {card.device.pci}")
        _record_result(card, "host copy", _run_worker(context, "host copy", (card.partitions or [card.device])[:1]))
    _run_peer_copies(context, [card for card in _filter_passing_cards(cards) if not card.partitions])


def _filter_passing_cards(cards: list[Card]) -> list[Card]:
    return [card for card in cards if all(outcome.status == "passed" for outcome in card.outcomes)]


def _run_load(context: BurnInContext, cards: list[Card], test: str, seconds: float) -> None:
    """Load all cards at once, which also tests the server's power and cooling. A process can use one MIG instance."""
    targets = [(card, device) for card in cards for device in card.partitions or [card.device]]
    context.report_progress(f"{test} test on {len(cards)} device(s), for {seconds:.0f} s")
    with ThreadPoolExecutor(len(targets)) as pool:
        futures = [pool.submit(_run_worker, context, test, [device], seconds) for _card, device in targets]
    for (card, _device), future in zip(targets, futures):
        _record_result(card, test, future.result())


def _record_result(card: Card, test: str, result: WorkerResult) -> None:
    """Add `result` to `card`. The measurements of its partitions are summed."""
    size = result.measurements.get("tested_mib")
    card.add_outcome(test, result.status, f"{size} MiB tested" if size else result.message)
    for name in result.measurements.keys() & METRICS.keys():
        card.measurements[name] = card.measurements.get(name, 0) + result.measurements[name]


def _run_peer_copies(context: BurnInContext, cards: list[Card]) -> None:
    """Copy between neighbors in a ring. A card's measurement is its best link, so a slow neighbor does not lower it."""
    links = []
    for pair in zip(cards, cards[1:] + cards[:1] if len(cards) > 2 else cards[1:]):
        context.report_progress(f"peer copy between {pair[0].device.pci} and {pair[1].device.pci}")
        result = _run_worker(context, "peer copy", [card.device for card in pair])
        if result.measurements or result.status != "passed":
            links.append((pair, result))
    failure_counts = Counter(card.device.id for pair, result in links if result.status == "failed" for card in pair)
    for pair, result in links:
        for card, peer in (pair, pair[::-1]):
            if result.status == "passed":
                card.add_outcome("peer copy", "passed")
                card.measurements["peer"] = max(card.measurements.get("peer", 0), result.measurements["peer"])
            # A failure belongs to the end that has more of them, or else to both.
            elif result.status != "failed" or failure_counts[card.device.id] >= failure_counts[peer.device.id]:
                card.add_outcome("peer copy", result.status, f"with {peer.device.pci}: {result.message}")


def _run_worker(context: BurnInContext, test: str, devices: list[Device], seconds: float = 0) -> WorkerResult:
    host, timeout = context.host, seconds + WORKER_GRACE_PERIOD
    request: worker.WorkerRequest = {
        "library": LIBRARY_NAME if host.is_live else str(host.path(f"/usr/lib/{LIBRARY_NAME}")),
        "test": test,
        "device_ids": [device.id for device in devices],
        "seconds": seconds,
        "cpus": _list_local_cpus(host, devices[0]),
    }
    try:
        output = Host().run([*build_python_command(worker.__name__), json.dumps(request)], timeout)
    except ToolTimeoutError:
        return WorkerResult("failed", f"it did not finish within {timeout:.0f} s", {})
    if output.status:  # a defect of the card appears as a CUDA error, not as a crash
        return WorkerResult("incomplete", f"the worker ended with status {output.status}: {output.stderr[-300:]}", {})
    return WorkerResult(*json.loads(output.stdout.splitlines()[-1]))


def _list_local_cpus(host: Host, device: Device) -> list[int]:
    ranges = re.findall(r"(\d+)(?:-(\d+))?", host.read(f"/sys/bus/pci/devices/{device.pci}/local_cpulist") or "")
    return [cpu for first, last in ranges for cpu in range(int(first), int(last or first) + 1)]
