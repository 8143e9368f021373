"""The thread that decides when to write to the Node, and retries after a failure."""

from __future__ import annotations

import logging
import os
import time

from ...plugins.module_utils._agent.files import NODE_RECORD, NodeConfig
from ...plugins.module_utils._agent.stop_report import build_stop_report_command
from ...plugins.module_utils._errors import AccelError
from ...plugins.module_utils._host import Host
from ...plugins.module_utils._paths import DAEMONSET_RECORD
from ..memory import release_free_memory
from .backoff import Backoff, TokenBucket
from .own_node import OwnNode
from .reconciler import NodeReconciler
from .record import read_record
from .shared_state import SharedState
from .watch import NodeWatch

CHECK_INTERVAL = 10
"""Seconds between checks of the timers. A check sends no request."""
STALL_TIMEOUT = 60
MIN_FAILURE_SECONDS = 10
"""A shorter failure is not reported. At boot, for example, the agent starts before the kubelet."""
POD_RESTART_GRACE_SECONDS = 30
log = logging.getLogger(__name__)


class NodeWorker:
    def __init__(self, host: Host, state: SharedState) -> None:
        self._host, self._state = host, state
        self._config: NodeConfig | None = None
        self._reconciler: NodeReconciler | None = None
        self._watch: NodeWatch | None = None
        self._backoff, self._tokens = Backoff(), TokenBucket()
        self._attempted_inputs: object = None
        self._error: str | None = None
        self._retry_time = float("inf")
        self._failure_time: float | None = None

    def run(self) -> None:
        if self._host.is_live and self._host.exists(DAEMONSET_RECORD.path):
            self._schedule_stop_report()
        while not self._state.is_closed:
            self._state.wakeup.clear()
            timeout = self._run_iteration()
            self._report_error(self._error or (self._watch.error if self._watch else None))
            self._state.wakeup.wait(timeout)
        if self._watch:
            self._watch.stop()

    def _run_iteration(self) -> float:
        """Update the Node if necessary, and return the maximum number of seconds until the next call."""
        try:
            if delay := self._update_node():
                return delay
        except Exception as error:  # no failure may end this thread
            self._error = str(error) if isinstance(error, (AccelError, OSError)) else repr(error)
            self._retry_time = time.monotonic() + self._backoff.compute_next_delay()
        return max(0, min(CHECK_INTERVAL, self._retry_time - time.monotonic()))

    def _update_node(self) -> float:
        """Return the seconds for which the rate limit postpones the update, or 0. New inputs bypass the backoff."""
        snapshot, now = self._state.snapshot, time.monotonic()
        if snapshot.config.node != self._config:
            self._apply_config(snapshot.config.node)
        reconciler, is_stalled = self._reconciler, now - self._state.liveness_time > STALL_TIMEOUT
        signature = reconciler and reconciler.compute_signature(snapshot, is_stalled=is_stalled)
        inputs = self._config, signature, self._watch and self._watch.change_count
        is_timer_due = not self._error and reconciler and (reconciler.is_update_due or not reconciler.events.is_empty)
        if inputs == self._attempted_inputs and now < self._retry_time and not is_timer_due:
            return 0
        if delay := self._tokens.take_token(now):
            return delay
        self._attempted_inputs = inputs
        if reconciler:
            write_count = reconciler.own_node.client.write_count
            self._reconcile_and_send_events(reconciler, is_stalled=is_stalled)
            if reconciler.own_node.client.write_count == write_count:  # the watch also reports the agent's own writes
                self._tokens.return_token()
        else:
            remove_published_report(self._host)
        self._error, self._retry_time = None, float("inf")
        self._backoff.reset()
        release_free_memory()
        return 0

    def _reconcile_and_send_events(self, reconciler: NodeReconciler, *, is_stalled: bool) -> None:
        """A failure of the labels does not suppress the Events, and a new snapshot does not wait for all of them."""
        snapshot = self._state.snapshot
        try:
            reconciler.reconcile_node(snapshot, is_stalled=is_stalled)
        finally:
            while not reconciler.events.is_empty:
                reconciler.events.send_next_event()
                if self._state.snapshot is not snapshot:
                    break

    def _apply_config(self, config: NodeConfig | None) -> None:
        if self._watch:
            self._watch.stop()
        self._config, self._reconciler, self._watch = config, None, None
        if config:
            self._reconciler = NodeReconciler(self._host, config)
            self._watch = NodeWatch(self._reconciler.own_node, self._state.wakeup.set)
            self._watch.start()

    def _report_error(self, error: str | None) -> None:
        now = time.monotonic()
        if not error:
            if self._state.error:
                log.info("publishing on the Node works again")
            self._state.error = self._failure_time = None
        elif self._failure_time is None:
            self._failure_time = now
        elif now - self._failure_time >= MIN_FAILURE_SECONDS:
            self._state.error = error.rstrip(".")

    def _schedule_stop_report(self) -> None:
        """A pod has no ExecStopPost, so a unit on the host waits for this process. The pod shares the host's PIDs."""
        pid = os.getpid()
        script = f"while [ -d /proc/{pid} ]; do sleep 5; done; sleep {POD_RESTART_GRACE_SECONDS}"
        try:
            output = self._host.run(build_stop_report_command(f"{pid}-{int(time.time())}", script), timeout=10)
            if output.status:
                raise AccelError(output.summary)
        except (AccelError, OSError) as error:
            log.warning("the Node's condition will not become Unknown when this pod ends: %s", error)


def remove_published_report(host: Host) -> None:
    """Remove the condition and the annotation from the Node in the record, and then the record."""
    if record := read_record(host):
        OwnNode(host, record.config).remove_report()
        host.path(NODE_RECORD.path).unlink(missing_ok=True)
