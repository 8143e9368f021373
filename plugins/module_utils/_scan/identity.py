"""Recognizes a card in a later scan, in which its PCI address, its id or both may differ."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from .._model.device import Device

UUID_PATTERN = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}|[0-9a-f]{16}", re.IGNORECASE)
"""Matches an id that belongs to the hardware. Other ids are derived from an address or an enumeration order."""


class Identity(NamedTuple):
    id: str
    pci: str | None = None
    serial: str | None = None

    @classmethod
    def from_device(cls, device: Device) -> Identity:
        """A partition shares its card's address and serial, so only its id identifies it."""
        return cls(device.id) if device.parent else cls(device.id, device.pci, device.serial)

    @classmethod
    def from_dict(cls, entry: dict[str, Any]) -> Identity:
        return cls(str(entry["id"]), parse_optional_text(entry["pci"]), parse_optional_text(entry["serial"]))

    def to_dict(self) -> dict[str, Any]:
        return {"id": self.id, "pci": self.pci, "serial": self.serial}

    def __str__(self) -> str:
        location = f" at {self.pci}" if self.pci and self.pci != self.id else ""
        return f"{self.id}{location}" + (f" (serial {self.serial})" if self.serial else "")

    @property
    def uuid(self) -> str | None:
        return self.id if UUID_PATTERN.search(self.id) else None

    def conflicts_with(self, other: Identity) -> bool:
        """Return whether `other` is known to be different hardware."""
        if self.uuid and other.uuid:
            return self.uuid != other.uuid
        return bool(self.serial and other.serial and self.serial != other.serial)

    def rank_match(self, other: Identity) -> tuple[bool, ...]:
        """Return the attributes that `other` has in common, most significant first. None is true after a conflict."""
        has_same_id, has_same_address = self.id == other.id, bool(self.pci and self.pci == other.pci)
        evidence = (
            has_same_id and bool(self.uuid),
            bool(self.serial and self.serial == other.serial),  # the chips of one board can share it
            has_same_address,
        )
        # Another card gets an id such as an index when a card before it is lost, so an address overrules it.
        is_id_evidence = has_same_id and (any(evidence) or not (self.pci and other.pci))
        return (False,) if self.conflicts_with(other) else (*evidence, is_id_evidence)


def match_identities(stored: Sequence[Identity], current: Sequence[Identity]) -> dict[int, int]:
    """Map indexes of `stored` to indexes of `current`, one to one. Of equal matches, the first is taken."""
    candidates = [
        (rank, stored_index, current_index)
        for stored_index, identity in enumerate(stored)
        for current_index, other in enumerate(current)
        if any(rank := identity.rank_match(other))
    ]
    matches: dict[int, int] = {}
    for _rank, stored_index, current_index in sorted(candidates, key=lambda candidate: candidate[0], reverse=True):
        if stored_index not in matches and current_index not in matches.values():
            matches[stored_index] = current_index
    return matches


def parse_optional_text(value: object) -> str | None:
    return None if value is None else str(value)
