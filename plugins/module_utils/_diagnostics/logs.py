"""Collects the kernel's log, and the journals of the collection's and the drivers' units.

The journals of the kubelet and the container runtime are left out: their errors can quote a pod's environment.
"""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import replace

from .._backend.diagnostics import Command
from .._system import kmsg
from .collector import Collector
from .entry import Entry

KERNEL_RECORD_PATTERN = re.compile(r"^[0-7],\d+,(\d+),[^;\n]*;(.*)", re.MULTILINE)
"""Captures the microseconds since boot, and the message."""


def collect_kernel_buffer(collector: Collector) -> None:
    entry = Entry("logs/kernel-buffer.log", kmsg.PATH, keeps_end=True)
    try:
        descriptor = kmsg.open_log(collector.host)
    except OSError as error:
        collector.entries.append(replace(entry, status="failed", detail=error.strerror))
        return
    try:
        records = KERNEL_RECORD_PATTERN.findall(kmsg.read_text(descriptor))
    finally:
        os.close(descriptor)
    text = "".join(f"[{int(microseconds) / 1e6:13.6f}] {message}\n" for microseconds, message in records)
    collector.entries.append(replace(entry, content=text.encode()).truncate(collector.max_entry_bytes))


def collect_journal(collector: Collector, name: str, matches: Sequence[str], days: int) -> None:
    """Add the records of the last `days` that `matches` select, from all boots."""
    # Newest first, so that a timeout or the size limit drops the oldest records.
    options = ("--no-pager", "--reverse", "--utc", "--output=short-iso-precise", f"--since=-{days}d")
    collector.add_command("logs", Command(("journalctl", *options, *matches)), name)
    entry = collector.entries[-1]
    if entry.content:
        records = re.split(rb"\n(?=\S)", entry.content.rstrip(b"\n"))  # a continuation line is indented
        collector.entries[-1] = replace(entry, content=b"\n".join(reversed(records)) + b"\n", keeps_end=True)
