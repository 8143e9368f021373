"""The data that the event loop and the worker thread exchange. Each field has one writer, so there is no lock."""

from __future__ import annotations

import threading
import time
from dataclasses import dataclass, field

from ..snapshot import DeviceSnapshot


@dataclass
class SharedState:
    snapshot: DeviceSnapshot
    liveness_time: float = field(default_factory=time.monotonic)
    """When the event loop last ran, on the monotonic clock."""
    is_closed: bool = False
    error: str | None = None
    """Written by the worker: why publishing fails."""
    wakeup: threading.Event = field(default_factory=threading.Event)
