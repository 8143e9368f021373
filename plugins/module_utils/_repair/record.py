"""What the repair in progress has tried. It survives a reboot and a killed run, so that no action is repeated."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from .._errors import AccelError
from .._host import Host
from .._paths import REPAIR_RECORD
from .._scan.identity import Identity


@dataclass
class Attempt:
    """The repair of one card. A healthy card has one if it is reset together with a faulty one."""

    identity: Identity
    fault: str | None = None
    """The card's first error. None for a healthy card."""
    was_reset: bool = False
    reset_error: str | None = None
    test_status: str | None = None
    """`passed`, `failed` or `untested`. None until the burn-in has run after the last reset or reboot."""
    test_message: str | None = None
    disabled_reason: str | None = None

    @classmethod
    def from_dict(cls, entry: dict[str, Any]) -> Attempt:
        return cls(
            Identity.from_dict(entry),
            entry["fault"],
            entry["was_reset"],
            entry["reset_error"],
            entry["test_status"],
            entry["test_message"],
            entry["disabled_reason"],
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            **self.identity.to_dict(),
            "fault": self.fault,
            "was_reset": self.was_reset,
            "reset_error": self.reset_error,
            "test_status": self.test_status,
            "test_message": self.test_message,
            "disabled_reason": self.disabled_reason,
        }


@dataclass
class RepairRecord:
    attempts: list[Attempt] = field(default_factory=list)
    """Empty unless a repair is in progress."""
    boot_id: str | None = None
    """The boot in which a reboot was requested. Another current boot id means that it has happened."""

    @classmethod
    def read(cls, host: Host) -> RepairRecord:
        stored = REPAIR_RECORD.read(host)
        try:
            return cls(list(map(Attempt.from_dict, stored.get("cards", []))), stored.get("boot_id"))
        except (LookupError, TypeError) as error:
            raise AccelError(f"{REPAIR_RECORD.path} is damaged ({error!r}). Remove it to start again.") from error

    def write(self, host: Host) -> None:
        """Write the record, or remove its file if it is empty."""
        REPAIR_RECORD.store(host, {"cards": [attempt.to_dict() for attempt in self.attempts], "boot_id": self.boot_id})
