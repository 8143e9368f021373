"""Reads /dev/kmsg."""

from __future__ import annotations

import os
import re

from .._host import Host

PATH = "/dev/kmsg"
# A priority below 8 is the kernel's own; what a process writes to the log gets a higher one.
RECORD = re.compile(r"^[0-7],(\d+),[^;]*;(.*)", re.MULTILINE)


def open_log(host: Host) -> int:
    return os.open(host.path(PATH), os.O_RDONLY | os.O_NONBLOCK)


def read_records(descriptor: int) -> list[tuple[int, str]]:
    """Return the sequence number and the text of each record not yet read from `descriptor`."""
    return [(int(number), text) for number, text in RECORD.findall(read_text(descriptor))]


def read_text(descriptor: int) -> str:
    """Return the records not yet read from `descriptor`, in the kernel's format."""
    chunks = []
    while True:
        try:
            chunk = os.read(descriptor, 16384)
        except BrokenPipeError:  # the ring buffer has overwritten unread records; the next read returns its oldest
            continue
        except OSError:  # EAGAIN at the end of the log
            break
        if not chunk:
            break
        chunks.append(chunk)
    return b"".join(chunks).decode(errors="replace")
