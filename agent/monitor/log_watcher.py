"""Passes each new record of the kernel log to a callback on the event loop, without polling."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import os
import stat
from collections.abc import Callable

from inotify_simple import INotify, flags

from ...plugins.module_utils._host import Host
from ...plugins.module_utils._system import kmsg

MIN_READ_INTERVAL = 0.01
"""Seconds. Limits the wakeups that a flood of records causes."""
log = logging.getLogger(__name__)


class LogWatcher:
    """Has its own descriptor, because a scan may be using that of KernelLog in another thread."""

    def __init__(self, host: Host, on_records: Callable[[list[tuple[int, str]]], None]) -> None:
        self._host, self._on_records = host, on_records
        self._resources = contextlib.ExitStack()
        self._inotify: INotify | None = None
        self._log_descriptor = self._wait_descriptor = -1
        self._resume_timer: asyncio.TimerHandle | None = None

    def start(self) -> None:
        try:
            self._log_descriptor = self._wait_descriptor = kmsg.open_log(self._host)
            self._resources.callback(os.close, self._log_descriptor)
            os.lseek(self._log_descriptor, 0, os.SEEK_END)
            if stat.S_ISREG(os.fstat(self._log_descriptor).st_mode):  # as in a container; epoll rejects it
                self._inotify = self._resources.enter_context(INotify(nonblocking=True))
                self._inotify.add_watch(self._host.path(kmsg.PATH), flags.MODIFY)
                self._wait_descriptor = self._inotify.fileno()
            self._resume_reading()
        except OSError as error:
            log.warning("cannot wait for events of the kernel log, so it is only polled: %s", error)
            self.close()
        else:
            self._resources.callback(asyncio.get_running_loop().remove_reader, self._wait_descriptor)

    def close(self) -> None:
        if self._resume_timer:
            self._resume_timer.cancel()
        self._resources.close()

    def _resume_reading(self) -> None:
        asyncio.get_running_loop().add_reader(self._wait_descriptor, self._read_records)

    def _read_records(self) -> None:
        loop = asyncio.get_running_loop()
        loop.remove_reader(self._wait_descriptor)
        self._resume_timer = loop.call_later(MIN_READ_INTERVAL, self._resume_reading)
        if self._inotify:
            self._inotify.read(timeout=0)
        self._on_records(kmsg.read_records(self._log_descriptor))
