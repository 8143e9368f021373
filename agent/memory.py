"""Keeps the agent's resident memory small."""

from __future__ import annotations

import contextlib
import ctypes


def release_free_memory() -> None:
    """Return free heap to the kernel, such as the 2 MB that compiling the zipapp has used. Only glibc can."""
    with contextlib.suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)
