"""The devices that `accel-agent disable` and `accel-agent enable` have named."""

from __future__ import annotations

from typing import Any, NamedTuple

from .._files import VersionedJson
from .history import parse_time
from .identity import Identity, parse_optional_text

OVERRIDE_RECORD = VersionedJson("/var/lib/accel/overrides.json", version=1)
"""Separate from the device record, so that the agent's writes cannot undo a command."""


class Override(NamedTuple):
    identity: Identity
    reason: str | None
    """Why the device is disabled. None if it was enabled, which discards its failures up to `time`."""
    time: float

    @classmethod
    def from_dict(cls, entry: dict[str, Any]) -> Override:
        return cls(Identity.from_dict(entry), parse_optional_text(entry["reason"]), parse_time(entry["time"]))

    def to_dict(self) -> dict[str, Any]:
        return {**self.identity.to_dict(), "reason": self.reason, "time": self.time}


def parse_overrides(stored: dict[str, Any]) -> list[Override]:
    return [Override.from_dict(entry) for entry in stored.get("devices", [])]


def serialize_overrides(overrides: list[Override]) -> dict[str, Any]:
    return {"devices": [override.to_dict() for override in overrides]}
