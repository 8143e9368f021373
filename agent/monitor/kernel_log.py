"""Follows the kernel log. The faults are kept in memory, and saved when the disk permits."""

from __future__ import annotations

import logging
import os
from typing import Any

from ...plugins.module_utils._host import Host
from ...plugins.module_utils._model.settings import ScanSettings
from ...plugins.module_utils._problems.problem import Problem
from ...plugins.module_utils._scan.faults import FAULT_RECORD, FaultState, read_faults
from ...plugins.module_utils._scan.state_file import save_state
from ...plugins.module_utils._system import kmsg
from ..file_stamp import get_file_stamp

log = logging.getLogger(__name__)


class KernelLog:
    def __init__(self, host: Host) -> None:
        self._host, self._path = host, str(host.path(FAULT_RECORD.path))
        self._stamp, self.faults = get_file_stamp(self._path), FaultState(host)
        self._saved: dict[str, Any] | None = None
        self._logged: set[tuple[str, str]] = set()
        self.cleared_addresses: set[str] = set()
        """The cards whose last fault was ended by `clear_faults`."""
        self.save_problems: list[Problem] = []
        self._descriptor: int | None = None
        try:
            self._descriptor = kmsg.open_log(host)
        except OSError as error:
            log.warning("faults in the kernel log will not be detected: %s", error)

    def poll(self, settings: ScanSettings) -> None:
        if (stamp := get_file_stamp(self._path)) != self._stamp:
            self._stamp, self._saved = stamp, None
            self._adopt_stored_faults()
        records = [] if self._descriptor is None else kmsg.read_records(self._descriptor)
        for event in self.faults.apply_records(records, settings):
            # An application can cause thousands of these, so each is logged once.
            if event.action == "none" and (event.address, event.description) not in self._logged:
                self._logged.add((event.address, event.description))
                log.info("%s: %s, which needs no reset", event.address, event.description)
        self.cleared_addresses -= self.faults.cards.keys()
        self.save_faults()

    def save_faults(self) -> None:
        if (content := self.faults.to_dict()) != self._saved:
            self.save_problems = save_state(self._host, FAULT_RECORD, content)
            if not self.save_problems:
                self._saved, self._stamp = content, get_file_stamp(self._path)

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)

    def _adopt_stored_faults(self) -> None:
        """Load the file that `accel-agent clear` has changed. A damaged or missing one is rewritten from memory."""
        stored = FaultState(self._host)
        if stored.problems:
            self.faults.problems = stored.problems
        elif self._stamp is not None:
            self.cleared_addresses |= self.faults.cards.keys() - stored.cards.keys()
            self.faults = stored
            if self._descriptor is not None:
                os.lseek(self._descriptor, 0, os.SEEK_SET)  # to the oldest record, for those that the file lacks


def clear_faults(host: Host, address: str, settings: ScanSettings) -> bool:
    """Clear the faults of the PCI function at `address`, and return whether it had any."""
    faults = read_faults(host, settings)
    if not faults.cards.pop(address, None):
        return False
    FAULT_RECORD.plan_change(host, faults.to_dict()).apply(host)
    return True
