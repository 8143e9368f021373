"""Detects lost cards: the maximum count seen on a node is stored, and applies until `expect` lowers it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from .._files import FileChange, VersionedJson
from .._host import Host
from .._model.device import Device
from .._model.scan_result import ScanResult
from .._model.settings import ScanSettings
from .._problems.problem import Problem
from .._registry.spec import VENDOR_SPECS
from .disabled import is_disabled
from .identity import Identity
from .state_file import load_state

CARD_COUNT_RECORD = VersionedJson("/var/lib/accel/seen.json", version=1)


class RecordedCount(NamedTuple):
    """An entry of the record. Its key, the group, is a key of `ScanResult.card_counts`."""

    card_count: int
    resources: list[str]

    @classmethod
    def from_dict(cls, entry: dict[str, Any]) -> RecordedCount:
        return cls(int(entry["count"]), [str(name) for name in entry["resources"]])

    def to_dict(self) -> dict[str, Any]:
        return {"count": self.card_count, "resources": self.resources}


def find_count_problems(host: Host, settings: ScanSettings, result: ScanResult) -> list[Problem]:
    problems = []
    for resource, count in settings.expect.items():
        healthy_count = result.resources.get(resource, 0)
        disabled_count = _count_disabled_replicas([*result.devices, *result.lost_devices], resource)
        if count != healthy_count + disabled_count and resource not in list_resources_as_expected(settings, result):
            suffix = f" and {disabled_count} disabled" if disabled_count else ""
            problems.append(Problem("count-mismatch", f"{resource}: {count} expected, {healthy_count} healthy{suffix}"))
    problems += load_state(host, CARD_COUNT_RECORD, _parse_record)[1]
    messages = {
        group: [f"this node had {recorded.card_count} cards for {', '.join(recorded.resources)} and has {count}"]
        for group, recorded, count in _find_dropped_counts(host, settings, result)
    }
    for device in (device for device in result.lost_devices if not is_disabled(device)):
        description = f"{Identity(device.parent or device.id, device.pci, device.serial)}: {device.reason}"
        messages.setdefault(device.backend_name, []).append(description)
    return problems + [Problem("count-dropped", "; ".join(dict.fromkeys(parts))) for parts in messages.values()]


def find_missing_cards(host: Host, settings: ScanSettings, result: ScanResult) -> Iterator[tuple[list[str], int, int]]:
    """Yield the resource names, the recorded count and the current count of each group that has lost cards."""
    for _group, recorded, count in _find_dropped_counts(host, settings, result):
        yield recorded.resources, recorded.card_count, count


def list_resources_as_expected(settings: ScanSettings, result: ScanResult) -> set[str]:
    """Return the resources whose healthy and disabled devices add up to their count in `expect`."""
    return {
        name
        for name, count in settings.expect.items()
        if result.resources.get(name, 0) + _count_disabled_replicas(result.devices, name) == count
    }


def plan_record_update(host: Host, settings: ScanSettings, result: ScanResult) -> FileChange:
    """Return the change that raises the recorded counts to those of `result`."""
    entries = _read_applicable_counts(host, settings, result)
    for group, count in result.card_counts.items():
        resources = _list_group_resources(result, group)
        if resources and (group not in entries or count >= entries[group].card_count):
            entries[group] = RecordedCount(count, resources)
    return CARD_COUNT_RECORD.plan_change(host, {"seen": {group: entry.to_dict() for group, entry in entries.items()}})


def _find_dropped_counts(
    host: Host, settings: ScanSettings, result: ScanResult
) -> Iterator[tuple[str, RecordedCount, int]]:
    disabled_cards = {
        (device.backend_name, device.pci or device.parent or device.id)
        for device in result.lost_devices
        if is_disabled(device)
    }
    for group, recorded in _read_applicable_counts(host, settings, result).items():
        count = result.card_counts.get(group, 0)
        # A card in a VM is not lost, and a disabled one is not missed.
        exempt_count = result.passthrough_counts.get(group, 0) + sum(vendor == group for vendor, _id in disabled_cards)
        if count + exempt_count < recorded.card_count:
            yield group, recorded, count


def _count_disabled_replicas(devices: list[Device], resource: str) -> int:
    return sum(device.replicas for device in devices if device.resource == resource and is_disabled(device))


def _read_applicable_counts(host: Host, settings: ScanSettings, result: ScanResult) -> dict[str, RecordedCount]:
    """Return the recorded counts of the groups that are still scanned, except where `expect` is met."""
    scanned_groups = {*(settings.vendors or VENDOR_SPECS), *(definition.resource for definition in settings.custom)}
    as_expected = list_resources_as_expected(settings, result)
    return {
        group: recorded
        for group, recorded in load_state(host, CARD_COUNT_RECORD, _parse_record)[0].items()
        if group in scanned_groups and not as_expected & {*recorded.resources, *_list_group_resources(result, group)}
    }


def _list_group_resources(result: ScanResult, group: str) -> list[str]:
    devices = (device for device in result.devices if group in (device.hardware_vendor, device.vendor, device.resource))
    return sorted({device.resource for device in devices})


def _parse_record(stored: dict[str, Any]) -> dict[str, RecordedCount]:
    return {group: RecordedCount.from_dict(entry) for group, entry in stored.get("seen", {}).items()}
