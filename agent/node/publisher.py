"""Publishes the devices on the Node. This file runs on the event loop; all API requests are in the worker's threads."""

from __future__ import annotations

import asyncio
import threading
import time
from collections.abc import Callable

from ...plugins.module_utils._agent.files import NODE_RECORD
from ...plugins.module_utils._host import Host
from ...plugins.module_utils._problems.problem import Problem
from ..publisher import Publisher
from ..snapshot import DeviceSnapshot
from .shared_state import SharedState

START_DELAY = 0.5
MAX_START_ATTEMPTS = 60
LIVENESS_INTERVAL = 10


class NodePublisher(Publisher):
    def __init__(self, host: Host, get_registrations: Callable[[], dict[str, bool]]) -> None:
        self._host, self._get_registrations = host, get_registrations
        self._state: SharedState | None = None

    async def publish_snapshot(self, snapshot: DeviceSnapshot) -> list[Problem]:
        if self._state:
            self._state.snapshot = snapshot
            self._state.wakeup.set()
        elif snapshot.config.node or self._host.exists(NODE_RECORD.path):
            self._state = SharedState(snapshot)
            asyncio.get_running_loop().call_later(START_DELAY, self._start_worker, self._state, 1)
            self._record_liveness(self._state)
        error = self._state and self._state.error
        return [Problem("node-publish-failed", error)] if error else []

    async def close(self) -> None:
        if self._state:
            self._state.is_closed = True
            self._state.wakeup.set()

    def _start_worker(self, state: SharedState, attempt: int) -> None:
        """Wait for the device plugins to register, which compiling the worker's modules would delay.

        After a reboot, the kubelet fails the pods whose devices are not registered in time.
        """
        if all(self._get_registrations().values()) or attempt >= MAX_START_ATTEMPTS:
            threading.Thread(target=self._run_worker, args=[state], name="node-worker", daemon=True).start()
        else:
            asyncio.get_running_loop().call_later(START_DELAY, self._start_worker, state, attempt + 1)

    def _record_liveness(self, state: SharedState) -> None:
        state.liveness_time = time.monotonic()
        asyncio.get_running_loop().call_later(LIVENESS_INTERVAL, self._record_liveness, state)

    def _run_worker(self, state: SharedState) -> None:
        try:
            from .worker import NodeWorker  # noqa: PLC0415 - it takes time and memory only in this thread

            NodeWorker(self._host, state).run()
        except Exception as error:  # such as a Python without the ssl module
            state.error = f"the thread that writes to the Node has ended: {error!r}"
