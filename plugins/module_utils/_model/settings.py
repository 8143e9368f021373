"""The validated settings of a scan. `_scan/options.py` parses them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from .._errors import AccelError
from .._labels import validate_resource_name
from .device import Device
from .selection import SelectedDevices, is_selected
from .sharing import SharingRule


@dataclass(frozen=True)
class CustomDefinition:
    """An entry of the option `custom`."""

    resource: str
    match: re.Pattern[str]
    shared: list[str]
    mounts: list[str]
    env: dict[str, str]


@dataclass(frozen=True)
class ScanSettings:
    """Each field is the option of `device_scan` with the same name."""

    vendors: tuple[str, ...] = ()
    """Empty means all."""
    custom: tuple[CustomDefinition, ...] = ()
    expect: dict[str, int] = field(default_factory=dict)
    timeout: float = 30
    mig_strategy: str = "none"
    mixed_insertion: bool = False
    resource_names: dict[str, str] = field(default_factory=dict)
    sharing: tuple[SharingRule, ...] = ()
    pci_labels: bool = False
    xid_ignore: frozenset[int] = frozenset()
    xid_fatal: frozenset[int] = frozenset()
    disabled_devices: dict[str, str] = field(default_factory=dict)
    """Maps a lowercase device id or a PCI address to the reason."""
    selected: SelectedDevices | None = None
    """If None, the conditions in `sharing` are evaluated locally, which requires jmespath."""

    @property
    def read_timeout(self) -> float:
        """Seconds for one read of sysfs or procfs. The rest of `timeout` is left for the vendor's tools."""
        return self.timeout / 3

    def includes_vendor(self, name: str) -> bool:
        return not self.vendors or name in self.vendors

    def list_sharing_rules(self, device: Device) -> list[SharingRule]:
        """Return the rules for the resource of `device`, in any letter case, and last a rule that shares nothing."""
        new_names = (new for old, new in self.resource_names.items() if old.lower() == device.resource.lower())
        name = self.resource_names.get(device.resource) or next(new_names, device.resource)
        rules = (
            replace(rule, resource=name, name=name if rule.name == rule.resource else rule.name)
            for rule in self.sharing
            if rule.resource.lower() == name.lower()
        )
        return [*rules, SharingRule(name, name)]

    def get_sharing_rule(self, device: Device) -> SharingRule:
        """Return the first rule that selects `device`, which must still have its vendor's resource name."""
        return next(rule for rule in self.list_sharing_rules(device) if is_selected(rule.select, device, self.selected))


def parse_resource_counts(counts: Mapping[str, object]) -> dict[str, int]:
    for resource, count in counts.items():
        if not str(count).strip().isdecimal():
            raise AccelError(f"the count for {resource} is {count!r}. Give a whole number, 0 or more.")
    return {validate_resource_name(resource): int(str(count)) for resource, count in counts.items()}


def find_count_mismatches(expected: Mapping[str, int], actual: Mapping[str, int]) -> list[str]:
    """Describe each resource whose count in `actual` differs from that in `expected`."""
    return [
        f"{actual.get(name, 0)} {name}, not {count}" for name, count in expected.items() if actual.get(name, 0) != count
    ]
