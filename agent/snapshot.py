"""The monitor's output, which every publisher consumes."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..plugins.module_utils._allocation.staging import StagedEdits
from ..plugins.module_utils._backend.discovery import DeviceEdits
from ..plugins.module_utils._model.device import Device
from ..plugins.module_utils._model.scan_result import ScanResult
from ..plugins.module_utils._problems.problem import Problem
from .config import AgentConfig


@dataclass(frozen=True)
class DeviceSnapshot:
    """The node's devices at one time, independent of any protocol. Publishers must not modify it."""

    config: AgentConfig
    scan_result: ScanResult
    devices: list[Device]
    """The devices to advertise, each with its `faults`. Unlike `scan_result`, it includes those that have vanished."""
    problems: list[Problem]
    staged_edits: dict[str, StagedEdits] = field(default_factory=dict)
    """By device id, the device nodes, mounts and environment of a container. Every healthy device has an entry."""
    device_edits: dict[str, DeviceEdits] = field(default_factory=dict)
    """By device id, what the vendor's backend adds for that device alone."""
    has_failed: bool = False
    """Whether the scan failed. Every device is then unhealthy, and `scan_result` is from an earlier scan."""
    log_position: int = -1
    """The sequence number of the last event in the kernel log that `devices` reflect."""
