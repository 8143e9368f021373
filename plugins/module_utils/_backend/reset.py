"""The interface for resetting devices while the node runs. A vendor implements it in `reset.py`.

Without it, repair.yml reboots the node. Implement it only for a command whose effect on linked devices is documented.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence

from .._host import Host
from .._model.device import Device
from .._model.scan_result import ScanResult


class ResetBackend(ABC):
    @abstractmethod
    def find_reset_group(self, host: Host, scan_result: ScanResult, device: Device) -> list[Device]:
        """Return the physical devices that must be idle and reset together with `device`, which is one of them.

        Raise AccelError with the reason if only a reboot is safe.
        """

    def list_services(self, device: Device) -> list[str]:
        """Return the collection's systemd units that have `device` open. They must start with the agent."""
        return []

    @abstractmethod
    def reset_devices(self, host: Host, devices: Sequence[Device]) -> None:
        """Reset the idle `devices`, and restore their modes and stored partitions. Raise AccelError on failure."""
