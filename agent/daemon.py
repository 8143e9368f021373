"""The running agent: decides when to scan and when to query the tools, and handles signals and the watchdog."""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import logging
import os
import signal

from ..plugins.module_utils._errors import AccelError
from ..plugins.module_utils._host import Host
from ..plugins.module_utils._scan.disabled import is_disabled
from ..plugins.module_utils._zip_imports import BYTECODE_DIRECTORY
from .cdi_specs import CdiPublisher
from .config import AgentConfig
from .device_plugin.publisher import DevicePluginPublisher
from .fast_path import FastPathPublisher
from .feature_file import FeatureFilePublisher
from .memory import release_free_memory
from .metrics.publisher import MetricsPublisher
from .monitor.log_watcher import LogWatcher
from .monitor.monitor import Monitor
from .node.publisher import NodePublisher
from .pipeline import scan_and_publish
from .publisher import Publisher
from .snapshot import DeviceSnapshot
from .status_file import StatusFile
from .watchdog import Watchdog

POLL_INTERVAL = 0.5
HEARTBEAT_INTERVAL = 10
STALL_MARGIN = 60
"""Seconds that a step may take beyond the timeouts of its tools and reads."""
MAX_START_SECONDS = 60
INTERVALS_PER_FULL_REFRESH = 10
log = logging.getLogger(__name__)


class Daemon:
    def __init__(self, program_digest: str) -> None:
        host, self._config = Host(), AgentConfig.load()
        self._monitor, self._status_file = Monitor(host), StatusFile(host, program_digest)
        self._device_plugins = DevicePluginPublisher(self._write_status)
        self._scan_requested = asyncio.Event()
        self._fast_path = FastPathPublisher(self._device_plugins, self._scan_requested.set)
        self._log_watcher = LogWatcher(host, self._fast_path.add_records)
        # The files come first: if writing one raises, the kubelet never sees the devices as healthy in between.
        # The metrics come last, so that they count the problems of the others.
        self._publishers: list[Publisher] = [
            CdiPublisher(host),
            FeatureFilePublisher(host),
            self._fast_path,
            NodePublisher(host, self._device_plugins.get_registrations),
            MetricsPublisher(host),
        ]
        self._snapshot: DeviceSnapshot | None = None
        self._scan_lock, self._refresh_requested = asyncio.Lock(), asyncio.Event()
        self._shutdown: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._watchdog = Watchdog()

    async def run(self) -> None:
        """Run until SIGTERM, which raises CancelledError. After any other exception, systemd restarts the agent."""
        loop = asyncio.get_running_loop()
        loop.add_signal_handler(signal.SIGHUP, self._reload_config)
        loop.add_signal_handler(signal.SIGTERM, self._shutdown.cancel)
        # The kubelet waits for this unit, and a slow tool must not make its start time out.
        loop.call_later(MAX_START_SECONDS, self._watchdog.notify_systemd, "READY=1")
        tasks = [asyncio.create_task(self._monitor_devices()), asyncio.create_task(self._send_heartbeats())]
        try:
            await asyncio.gather(*tasks, self._shutdown)
        finally:
            self._log_watcher.close()
            for task in tasks:
                task.cancel()
            tasks += [asyncio.create_task(publisher.close()) for publisher in self._publishers]
            await asyncio.wait(tasks, timeout=1)

    async def _monitor_devices(self) -> None:
        self._poll_publishers()
        self._log_watcher.start()
        self._monitor.has_hardware_changed(self._config)
        await self._rescan_devices()
        self._watchdog.notify_systemd("READY=1")
        with contextlib.suppress(OSError):  # the scan reports an unwritable /run
            os.mkdir(BYTECODE_DIRECTORY, 0o700)
        release_free_memory()
        await asyncio.gather(
            self._watch_hardware(), self._refresh_tools(), self._fast_path.run(), self._run_requested_scans()
        )

    async def _send_heartbeats(self) -> None:
        """Check the worker threads, also in a pod. systemd's watchdog covers only the event loop."""
        while True:
            await asyncio.sleep(HEARTBEAT_INTERVAL)
            if step := self._watchdog.find_stalled_step():
                raise AccelError(f"{step} has stalled")
            self._watchdog.notify_systemd("WATCHDOG=1")
            self._write_status()

    async def _watch_hardware(self) -> None:
        while True:
            await asyncio.sleep(POLL_INTERVAL)
            self._poll_publishers()
            await self._check_hardware(is_scan_requested=False)

    async def _run_requested_scans(self) -> None:
        while True:
            await self._scan_requested.wait()
            self._scan_requested.clear()
            await self._check_hardware(is_scan_requested=True)

    async def _check_hardware(self, *, is_scan_requested: bool) -> None:
        async with self._scan_lock:
            has_changed = self._monitor.has_hardware_changed(self._config)
        if has_changed or is_scan_requested or self._monitor.is_retry_due:
            await self._rescan_devices()
        if has_changed:
            self._refresh_requested.set()

    async def _refresh_tools(self) -> None:
        for interval_number in itertools.count(1):
            with contextlib.suppress(asyncio.TimeoutError):
                await asyncio.wait_for(self._refresh_requested.wait(), self._config.health_interval)
            all_queries = (
                self._refresh_requested.is_set()
                or interval_number % INTERVALS_PER_FULL_REFRESH == 0
                or not (
                    self._snapshot and all(device.healthy or is_disabled(device) for device in self._snapshot.devices)
                )
            )
            self._refresh_requested.clear()
            tools, timeout = self._monitor.tools, self._config.settings.timeout
            with self._watchdog.limit_step("the refresh of the tools", timeout * tools.query_count + STALL_MARGIN):
                await asyncio.to_thread(tools.refresh_results, timeout, all_queries=all_queries)
            await self._rescan_devices()

    async def _rescan_devices(self) -> None:
        async with self._scan_lock:
            with self._watchdog.limit_step("the scan", 6 * self._config.settings.timeout + STALL_MARGIN):
                self._snapshot = await scan_and_publish(self._monitor, self._publishers, self._config)
            self._write_status()

    def _poll_publishers(self) -> None:
        for publisher in self._publishers:
            publisher.poll()

    def _reload_config(self) -> None:
        try:
            self._config = AgentConfig.load()
        except AccelError as error:
            log.warning("keeping the config in use: %s", error)
        self._monitor.clear_load_problems()
        self._refresh_requested.set()

    def _write_status(self) -> None:
        if self._snapshot:
            self._status_file.write_status(self._snapshot, self._device_plugins.get_registrations())
