"""The API writes of a node on which nothing changes. Its quiet period passes while the parts before this one run."""

from __future__ import annotations

import time
from collections.abc import Iterator
from datetime import datetime

from lab import control_plane
from lab.settings import WORK_DIRECTORY, LabError
from lab.shell import report_progress
from measurement import SMALLEST, Row, build_max_row

START_FILE = WORK_DIRECTORY / "quiet-period"
SETTLE_SECONDS = 10
WINDOW_SECONDS = 300
MIN_PERIOD_SECONDS = 335
"""Long enough for one heartbeat, which shows that the agent still reports."""


def start_quiet_period() -> None:
    """Record that no later part changes the node SMALLEST."""
    START_FILE.touch()


def measure() -> Iterator[Row]:
    if not START_FILE.exists():
        raise LabError("the part `quiet` must follow the part `agent`, in the same lab")
    start = START_FILE.stat().st_mtime + SETTLE_SECONDS
    with report_progress("waiting for the end of the quiet period"):
        time.sleep(max(0, start + MIN_PERIOD_SECONDS - time.time()))
    request_times = (
        datetime.fromisoformat(request["requestReceivedTimestamp"]).timestamp()
        for request in control_plane.read_agent_requests(SMALLEST)
        if request["verb"] not in ("get", "list", "watch")
    )
    if not (write_times := [request_time for request_time in request_times if request_time >= start]):
        raise LabError(f"the agent on {SMALLEST} wrote no heartbeat in {MIN_PERIOD_SECONDS} s")
    max_count = max(sum(0 <= other - first < WINDOW_SECONDS for other in write_times) for first in write_times)
    basis = f"{len(write_times)} in {time.time() - start:.0f} s"
    yield build_max_row(f"agent, {SMALLEST}: most API writes in five quiet minutes", max_count, 1, basis)
