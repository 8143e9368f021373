"""One card's fault history, and the count of its hardware failures that leads to a lockout."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, get_args

from .._model.device import Fault, RecoveryAction
from .identity import parse_optional_text

MAX_ENTRY_COUNT = 32
LOCKOUT_FAILURE_COUNT = 3
LOCKOUT_WINDOW = 7 * 24 * 3600
RECURRENCE_WINDOW = 600
"""Seconds after a failure in which a fault, with no reset or reboot in between, is part of that failure."""
MAX_TIME = 1e11
"""Seconds since the epoch. A later time cannot be formatted."""


class HistoryEntry(NamedTuple):
    fault: Fault
    start_time: float
    end_time: float | None
    """When the card was next seen without any error. None while the entry is active."""
    is_hardware_failure: bool

    @classmethod
    def from_dict(cls, entry: dict[str, Any]) -> HistoryEntry:
        action, number, end_time = entry["recovery_action"], entry["error_number"], entry["end_time"]
        if action not in get_args(RecoveryAction):
            raise ValueError(f"recovery_action is {action!r}")
        error_number = None if number is None else int(number)
        return cls(
            Fault(str(entry["code"]), str(entry["message"]), recovery_action=action, error_number=error_number),
            parse_time(entry["start_time"]),
            None if end_time is None else parse_time(end_time),
            bool(entry["is_hardware_failure"]),
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "code": self.fault.code,
            "message": self.fault.message,
            "recovery_action": self.fault.recovery_action,
            "error_number": self.fault.error_number,
            "start_time": self.start_time,
            "end_time": self.end_time,
            "is_hardware_failure": self.is_hardware_failure,
        }


@dataclass
class FaultHistory:
    entries: list[HistoryEntry] = field(default_factory=list)
    """Oldest first."""
    failure_times: list[float] = field(default_factory=list)
    """The failures that count towards a lockout. They stop expiring once the card is locked out."""
    failure_boot_id: str | None = None
    was_reset: bool = False
    """Whether the driver or repair.yml has reported a reset since the last failure."""

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> FaultHistory:
        return cls(
            [HistoryEntry.from_dict(entry) for entry in stored["entries"]],
            [parse_time(value) for value in stored["failure_times"]],
            parse_optional_text(stored["failure_boot_id"]),
            bool(stored["was_reset"]),
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "entries": [entry.to_dict() for entry in self.entries],
            "failure_times": list(self.failure_times),
            "failure_boot_id": self.failure_boot_id,
            "was_reset": self.was_reset,
        }

    @property
    def active_entries(self) -> list[HistoryEntry]:
        return [entry for entry in self.entries if entry.end_time is None]

    @property
    def is_locked_out(self) -> bool:
        return len(self.failure_times) >= LOCKOUT_FAILURE_COUNT

    def find_active_entry(self, fault: Fault) -> HistoryEntry | None:
        """Ignore the message of `fault`, which may include a counter."""
        key = fault.code, fault.error_number
        return next(
            (entry for entry in self.active_entries if (entry.fault.code, entry.fault.error_number) == key), None
        )

    def add_faults(
        self, faults: Iterable[Fault], is_hardware_failure: Callable[[Fault], bool], now: float, boot_id: str | None
    ) -> None:
        """Add those of `faults` that are not yet active. All faults up to the next recovery are one failure."""
        for fault in faults:
            if not self.find_active_entry(fault):
                entry = HistoryEntry(fault, now, None, is_hardware_failure(fault))
                if entry.is_hardware_failure and not any(other.is_hardware_failure for other in self.active_entries):
                    self._count_failure(now, boot_id)
                self.entries.append(entry)
        while len(self.entries) > MAX_ENTRY_COUNT:
            # Tool outages and other frequent errors must not displace the hardware failures.
            self.entries.remove(min(self.entries, key=lambda old: (old.end_time is None, old.is_hardware_failure)))

    def end_faults(self, now: float, *, was_reset: bool) -> None:
        self.entries = [entry._replace(end_time=now) if entry.end_time is None else entry for entry in self.entries]
        self.was_reset |= was_reset

    def forget_failures(self, up_to_time: float) -> None:
        self.failure_times = [failure_time for failure_time in self.failure_times if failure_time > up_to_time]

    def _count_failure(self, now: float, boot_id: str | None) -> None:
        is_recent = bool(self.failure_times) and now - self.failure_times[-1] < RECURRENCE_WINDOW
        is_recurrence = is_recent and boot_id == self.failure_boot_id and not self.was_reset
        if not is_recurrence and not self.is_locked_out:
            # A failure can be in the future if the clock was wrong.
            recent_times = [other for other in self.failure_times if abs(now - other) < LOCKOUT_WINDOW]
            self.failure_times, self.failure_boot_id, self.was_reset = [*recent_times, now], boot_id, False


def parse_time(value: Any) -> float:
    if not 0 <= value < MAX_TIME:
        raise ValueError(f"time is {value!r}")
    return float(value)
