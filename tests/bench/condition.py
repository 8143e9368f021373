"""Measures when a client that watches a Node sees its condition become False."""

from __future__ import annotations

import subprocess
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from lab.health import CONDITION_TYPE
from lab.settings import KUBECONFIG, KUBERNETES, LabError

TEMPLATE = f'{{.status.conditions[?(@.type=="{CONDITION_TYPE}")].status}}{{"\\n"}}'


@contextmanager
def watch_failures(node: str) -> Iterator[list[float]]:
    """Yield a list that receives the time of each transition to False. The lab's nodes share this machine's clock."""
    failure_times: list[float] = []

    def record_failures(lines: Iterable[str]) -> None:
        previous_status = None
        for status in map(str.strip, lines):
            if status == "False" != previous_status:
                failure_times.append(time.time())
            previous_status = status

    arguments = (f"--kubeconfig={KUBECONFIG}", "get", "node", node, "--watch", f"--output=jsonpath={TEMPLATE}")
    with subprocess.Popen([KUBERNETES / "bin/kubectl", *arguments], stdout=subprocess.PIPE, text=True) as process:
        reader = threading.Thread(target=record_failures, args=(process.stdout,))
        reader.start()
        try:
            yield failure_times
        finally:
            process.terminate()
            reader.join()


def compute_max_latency(fault_times: list[float], failure_times: list[float]) -> float:
    """Return the longest time in seconds from one of `fault_times` to the next of `failure_times`."""
    if max(failure_times, default=0) < max(fault_times):
        raise LabError(f"{CONDITION_TYPE} did not become False after the last fault")
    return max(min(failure - fault for failure in failure_times if failure >= fault) for fault in fault_times)
