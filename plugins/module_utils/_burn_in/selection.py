"""Decides which cards a burn-in tests: those that are requested, healthy and idle."""

from __future__ import annotations

import time
from dataclasses import dataclass, field

from .._backend.burn_in import BurnInBackend, Card
from .._host import Host
from .._kubelet.kubelet import Kubelet
from .._kubelet.pod_resources import DeviceAllocation
from .._model.device import Device
from .._model.scan_result import ScanResult
from .._registry.burn_in import BURN_IN_BACKENDS
from .._scan.device_record import list_physical_devices
from .._scan.disabled import DISABLED_CODE
from .._scan.options import normalize_device_name
from .._system.device_processes import find_device_processes
from .result import DeviceResult, build_untested_result

RECHECK_DELAY = 1.0
"""Seconds after which a process must still have the device open. The agent's tool calls open it briefly."""


@dataclass
class Selection:
    cards: list[Card] = field(default_factory=list)
    untested: list[DeviceResult] = field(default_factory=list)
    busy_vendors: set[str] = field(default_factory=set)
    is_whole_node: bool = True


def get_backend(vendor: str) -> BurnInBackend:
    return BURN_IN_BACKENDS.get(vendor) or BurnInBackend()


def list_cards(scan: ScanResult) -> list[Card]:
    """Return the physical and the lost devices of `scan`. A card without usable partitions has the fault of that."""
    cards = {device.id: Card(device) for device in (*scan.lost_devices, *list_physical_devices(scan))}
    for device in scan.devices:
        if device.id in cards:
            if not device.healthy:
                cards[device.id].device = device
        elif device.parent in cards:
            cards[device.parent].partitions.append(device)
    return list(cards.values())


def select_cards(host: Host, scan: ScanResult, device_names: list[str]) -> Selection:
    selection, allocations = Selection(), Kubelet(host).list_allocations()
    names = {normalize_device_name(name): name for name in device_names}
    unmatched_names, cards = dict(names), list_cards(scan)
    for card, users in zip(cards, _find_users(host, scan, cards, allocations)):
        if users:
            selection.busy_vendors.add(card.device.backend_name)
        aliases = {card.device.pci, *(device.id.lower() for device in (card.device, *card.partitions))}
        unmatched_names = {key: name for key, name in unmatched_names.items() if key not in aliases}
        if names and not aliases & names.keys():
            selection.is_whole_node = False
        elif any(fault.code == DISABLED_CODE for fault in card.device.faults):
            selection.untested.append(build_untested_result(card, "disabled", "it is disabled"))
        elif reason := get_fault_reason(card):
            selection.untested.append(build_untested_result(card, "unhealthy", f"it is unhealthy: {reason}"))
        elif users:
            selection.untested.append(build_untested_result(card, "busy", f"it is in use by {', '.join(users)}"))
        else:
            selection.cards.append(card)
    for name in unmatched_names.values():
        absent_card = Card(Device(name, "unknown", ""))
        selection.untested.append(build_untested_result(absent_card, "absent", "the node has no such device"))
    return selection


def get_fault_reason(card: Card) -> str | None:
    """Return the first error of `card` or of a partition, except that a partition is disabled."""
    faults = (fault for device in (card.device, *card.partitions) for fault in device.faults)
    return next((fault.message for fault in faults if fault.severity == "error" and fault.code != DISABLED_CODE), None)


def _find_users(
    host: Host, scan: ScanResult, cards: list[Card], allocations: list[DeviceAllocation]
) -> list[list[str]]:
    """Describe, for each of `cards`, the pods and processes that use any device at its PCI address."""
    related_devices = [
        [card.device, *card.partitions, *(item for item in scan.devices if item.pci and item.pci == card.device.pci)]
        for card in cards
    ]

    def list_processes(devices: list[Device]) -> set[str]:
        monitors = get_backend(devices[0].backend_name).monitor_processes
        processes = find_device_processes(host, {node for device in devices for node in device.device_nodes})
        return {str(process) for process in processes if process.command not in monitors}

    process_sets = [list_processes(devices) for devices in related_devices]
    if any(process_sets):
        time.sleep(RECHECK_DELAY)
    users = []
    for devices, processes in zip(related_devices, process_sets):
        ids = {device.id for device in devices}
        pods = {f"pod {allocation.pod}" for allocation in allocations if allocation.device_id in ids}
        users.append(sorted(pods or (processes and processes & list_processes(devices))))
    return users
