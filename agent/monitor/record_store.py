"""Keeps the device record in memory, saves it when the disk permits, and follows the command line's overrides."""

from __future__ import annotations

from typing import Any

from ...plugins.module_utils._host import Host
from ...plugins.module_utils._problems.problem import Problem
from ...plugins.module_utils._scan.device_record import DEVICE_RECORD, DeviceRecord
from ...plugins.module_utils._scan.overrides import OVERRIDE_RECORD, parse_overrides, serialize_overrides
from ...plugins.module_utils._scan.state_file import load_state, save_state
from ..file_stamp import get_file_stamp


class RecordStore:
    def __init__(self, host: Host, record: DeviceRecord) -> None:
        self._host, self.record = host, record
        self._record_path, self._override_path = (
            str(host.path(file.path)) for file in (DEVICE_RECORD, OVERRIDE_RECORD)
        )
        self._saved: tuple[dict[str, Any], object] | None = None
        """The content that was last written, and the file's stamp afterwards."""
        self._override_stamp: object = "unread"
        self._are_overrides_damaged = False
        self.save_problems: list[Problem] = []

    def poll(self) -> None:
        """Load the overrides if their file has changed. A damaged one is rewritten from memory."""
        if (stamp := get_file_stamp(self._override_path)) != self._override_stamp:
            overrides, problems = load_state(self._host, OVERRIDE_RECORD, parse_overrides)
            self._override_stamp, self._are_overrides_damaged = stamp, bool(problems)
            self.record.problems += [problem for problem in problems if problem not in self.record.problems]
            if not problems:
                self.record.set_overrides(overrides)

    def save_record(self) -> None:
        self.poll()  # a command may have replaced a damaged file during the scan
        content, problems = self.record.to_dict(), []
        if (content, get_file_stamp(self._record_path)) != self._saved:
            problems = save_state(self._host, DEVICE_RECORD, content)
            self._saved = None if problems else (content, get_file_stamp(self._record_path))
        if self._are_overrides_damaged:
            problems += save_state(self._host, OVERRIDE_RECORD, serialize_overrides(self.record.overrides))
        self.save_problems = problems
