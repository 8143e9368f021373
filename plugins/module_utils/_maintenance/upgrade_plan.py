"""The changes that the roles report for one host, and what an upgrade must do to apply them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypedDict

Part = Literal["driver", "toolkit", "partition", "agent", "stack", "repair"]
EXCLUSIVE_PARTS: tuple[Part, ...] = ("driver", "partition")


@dataclass(frozen=True)
class PendingChange:
    """An entry of `_accel_pending`, to which each role's pending.yml appends."""

    part: Part
    description: str
    vendors: tuple[str, ...] = ()
    requires_reload: bool = False
    """Whether the kernel modules of `vendors` must be unloaded."""
    is_exclusive: bool = False
    """Whether processes outside pods must close the devices of `vendors` too."""
    requires_reboot: bool = False
    requires_reset: bool = False
    pods: tuple[str, ...] = ()
    """For a repair, the pods on the affected cards, each as `namespace/name` or as the kubelet's uid."""

    @classmethod
    def from_dict(cls, entry: Mapping[str, Any]) -> PendingChange:
        return cls(
            part=entry["part"],
            description=entry["change"],
            vendors=tuple(entry["vendors"]),
            requires_reload=bool(entry.get("reload")),
            is_exclusive=bool(entry.get("exclusive")) or entry["part"] in EXCLUSIVE_PARTS,
            requires_reboot=bool(entry.get("reboot")),
            requires_reset=bool(entry.get("reset")),
            pods=tuple(entry.get("pods", ())),
        )


class UpgradePlan(TypedDict):
    has_changes: bool
    change_driver: bool
    change_toolkit: bool
    change_partitions: bool
    vendors_to_release: list[str]
    vendors_to_reload: list[str]


def build_upgrade_plan(changes: Sequence[PendingChange]) -> UpgradePlan:
    parts = {change.part for change in changes}
    return {
        "has_changes": bool(changes),
        "change_driver": "driver" in parts,
        "change_toolkit": "toolkit" in parts,
        "change_partitions": "partition" in parts,
        "vendors_to_release": _list_vendors(change for change in changes if change.is_exclusive),
        "vendors_to_reload": _list_vendors(change for change in changes if change.requires_reload),
    }


def _list_vendors(changes: Iterable[PendingChange]) -> list[str]:
    return list(dict.fromkeys(vendor for change in changes for vendor in change.vendors))
