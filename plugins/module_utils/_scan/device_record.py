"""The cards that a node has had, with their fault histories. Every scan updates it in memory; the agent saves it."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from .._backend.discovery import DiscoveryBackend
from .._files import VersionedJson
from .._host import Host
from .._model.device import Device, Fault
from .._model.scan_result import ScanResult
from .._model.settings import ScanSettings
from .._system.identity import read_boot_id
from .._system.pci import PciFunction
from .card_matching import CardMatch, match_cards, update_card_states
from .counts import list_resources_as_expected
from .disabled import DISABLED_CODE, mark_disabled_devices
from .history import LOCKOUT_FAILURE_COUNT
from .identity import match_identities
from .overrides import OVERRIDE_RECORD, Override, parse_overrides
from .recorded_card import RecordedCard, build_lost_faults
from .state_file import load_state

DEVICE_RECORD = VersionedJson("/var/lib/accel/devices.json", version=1)
LOCKOUT_CODE = "device-locked-out"
LOCKOUT_MESSAGE = f"it has failed {LOCKOUT_FAILURE_COUNT} times in a week, and stays out until `accel-agent enable`"
MAX_REMOVED_CARD_COUNT = 16


class DeviceRecord:
    def __init__(self, host: Host, clock: Callable[[], float] = time.time) -> None:
        self._host, self._clock = host, clock
        (self.cards, self._unrecorded_counts), self.problems = load_state(host, DEVICE_RECORD, parse_record)
        self.overrides, override_problems = load_state(host, OVERRIDE_RECORD, parse_overrides)
        self.problems += override_problems
        self.set_overrides(self.overrides)
        self.cleared_addresses: set[str] = set()
        """The cards whose last kernel fault was ended by `accel-agent clear`, which is no evidence of a reset."""

    def to_dict(self) -> dict[str, Any]:
        return {"cards": [card.to_dict() for card in self.cards], "unrecorded_counts": dict(self._unrecorded_counts)}

    def set_overrides(self, overrides: list[Override]) -> None:
        self.overrides = overrides
        cards = sorted(self.cards, key=lambda card: card.state == "removed")
        matches = match_identities([entry.identity for entry in overrides], [card.identity for card in cards])
        for override_index, card_index in matches.items():
            if overrides[override_index].reason is None:
                cards[card_index].history.forget_failures(overrides[override_index].time)

    def mark_locked_out_devices(self, devices: Sequence[Device]) -> None:
        """Mark those of the physical `devices` that have failed too often."""
        if any(card.history.is_locked_out for card in self.cards):
            for card, device in match_cards(self.cards, devices):
                for fault in _list_lockout_faults(card):
                    device.add_fault(fault)

    def update_cards(
        self,
        backends: Iterable[DiscoveryBackend],
        functions: Sequence[PciFunction],
        result: ScanResult,
        settings: ScanSettings,
        kernel_faults: Mapping[str, list[Fault]],
    ) -> None:
        """Record the cards and errors of `result`, and add its lost devices and the times of its errors."""
        now, boot_id = round(self._clock(), 3), read_boot_id(self._host)
        for backend in backends:
            matches = self._update_states(backend, functions, result)
            is_complete = not any(
                problem.problem_type.makes_scan_incomplete and problem.vendor in (None, backend.name)
                for problem in result.problems
            )
            for card, physical in matches:
                devices = [device for device in result.devices if physical.id in (device.id, device.parent)]
                logged = kernel_faults.get(physical.pci or "", [])
                errors = [fault for fault in (*logged, *physical.faults) if _is_recorded(fault)]
                card.history.add_faults(errors, backend.is_hardware_failure, now, boot_id)
                if physical.device_nodes and (not card.devices or (is_complete and not errors)):
                    card.store_devices(devices)
                if physical.device_nodes and is_complete and not errors:
                    was_logged = any(entry.fault.error_number for entry in card.history.active_entries)
                    card.history.end_faults(now, was_reset=was_logged and physical.pci not in self.cleared_addresses)
                if not physical.device_nodes:  # its id is then its address, and `settings` may list the recorded id
                    mark_disabled_devices([named := replace(physical, id=card.identity.id)], settings, ())
                    physical.faults = named.faults
                _apply_card(card, [physical, *devices])
            for card in self.cards:
                if card.vendor == backend.name and card.state == "lost":
                    is_own_address = all(match.device.pci != card.identity.pci for match in matches)
                    logged = kernel_faults.get(card.identity.pci or "", []) if is_own_address else []
                    card.history.add_faults(logged, backend.is_hardware_failure, now, boot_id)
                    card.history.add_faults(build_lost_faults(logged)[:1], lambda _fault: True, now, boot_id)
                    self._add_lost_card(card, result, settings)
        removed = [card for card in self.cards if card.state == "removed"][:-MAX_REMOVED_CARD_COUNT]
        self.cards = [card for card in self.cards if card not in removed]

    def list_driverless_devices(self, result: ScanResult, settings: ScanSettings) -> list[Device]:
        """Return the recorded devices of the failed cards that are on the PCI bus, and have no device nodes."""
        devices = list_physical_devices(result)
        working_vendors = {device.backend_name for device in devices if device.device_nodes}
        return [
            absent
            for card, device in match_cards(self.cards, devices)
            # Otherwise the driver is not loaded, which is no failure of the card.
            if not device.device_nodes and (card.vendor in working_vendors or card.list_kernel_faults(settings))
            for absent in self._build_absent_devices(card, result, settings)
        ]

    def _update_states(
        self, backend: DiscoveryBackend, functions: Sequence[PciFunction], result: ScanResult
    ) -> list[CardMatch]:
        name, cards = backend.name, [card for card in self.cards if card.vendor == backend.name]
        devices = [device for device in list_physical_devices(result) if device.backend_name == name]
        if self._host.reader.list_blocked_paths():  # `functions` may be incomplete
            return match_cards(cards, devices)
        addresses = {
            function.address
            for function in functions
            if function.vendor_id in backend.spec.pci_vendor_ids and backend.is_accelerator(function)
        }
        matches, count = update_card_states(name, cards, devices, addresses, self._unrecorded_counts.get(name, 0))
        self._unrecorded_counts[name] = count
        self.cards += [match.card for match in matches if all(match.card is not card for card in cards)]
        return matches

    def _add_lost_card(self, card: RecordedCard, result: ScanResult, settings: ScanSettings) -> None:
        devices = self._build_absent_devices(card, result, settings)
        if list_resources_as_expected(settings, result) & {device.resource for device in devices}:
            card.state = "removed"
        else:
            result.lost_devices += devices

    def _build_absent_devices(self, card: RecordedCard, result: ScanResult, settings: ScanSettings) -> list[Device]:
        devices, present = card.build_absent_devices(settings), list_physical_devices(result)
        physical = Device(card.identity.id, card.vendor, "", pci=card.identity.pci, serial=card.identity.serial)
        others = [replace(device) for device in present if device.device_nodes]  # an override may match one better
        mark_disabled_devices([physical, *others], settings, self.overrides)
        for device in devices:
            device.faults += physical.faults
            # After a renumbering, another card can have this id or address.
            if any(other.id == device.id for other in others):
                device.id += "-lost"
            if any(other.pci == device.pci for other in others):
                device.pci = None
        _apply_card(card, devices)
        return devices


def list_physical_devices(result: ScanResult) -> list[Device]:
    """Return each card or chip of `result` once, whether or not it has a driver, and the custom devices."""
    ids = {device.id for device in result.physical_devices}
    return result.physical_devices + [device for device in result.devices if not device.parent and device.id not in ids]


def parse_record(stored: dict[str, Any]) -> tuple[list[RecordedCard], dict[str, int]]:
    cards = [RecordedCard.from_dict(entry) for entry in stored.get("cards", [])]
    return cards, {vendor: int(count) for vendor, count in stored.get("unrecorded_counts", {}).items()}


def _is_recorded(fault: Fault) -> bool:
    return fault.severity == "error" and fault.code not in (DISABLED_CODE, LOCKOUT_CODE)


def _list_lockout_faults(card: RecordedCard) -> list[Fault]:
    history = card.history
    return [Fault(LOCKOUT_CODE, LOCKOUT_MESSAGE, time=history.failure_times[-1])] if history.is_locked_out else []


def _apply_card(card: RecordedCard, devices: Iterable[Device]) -> None:
    """Give `devices` the serial, the lockout and the times of the errors that `card` has recorded."""
    for device in devices:
        entries = (card.history.find_active_entry(fault) for fault in device.faults)
        device.faults = tuple(
            fault._replace(time=entry.start_time) if entry and fault.time is None else fault
            for fault, entry in zip(device.faults, entries)
        )
        device.serial = device.serial or card.identity.serial
        for fault in _list_lockout_faults(card):
            device.add_fault(fault)
