"""The opt-in flags that allow disruptive actions."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Permissions:
    """Each field is the variable `accel_allow_<field>`."""

    drain: bool = False
    evict_unmanaged: bool = False
    evict_emptydir: bool = False
    kill: bool = False
    module_unload: bool = False
    reboot: bool = False
    reset: bool = False

    @classmethod
    def from_dict(cls, flags: Mapping[str, bool]) -> Permissions:
        return cls(**flags)
