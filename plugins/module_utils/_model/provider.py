"""The values of `accel_provider`, which selects the device plugin that serves a node."""

from __future__ import annotations

from typing import Literal

Provider = Literal["agent", "daemonset", "vendor", "external"]
