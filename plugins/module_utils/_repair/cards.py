"""Combines a scan, the device record and the repair's record into one entry for each card."""

from __future__ import annotations

from dataclasses import dataclass, field

from .._host import Host
from .._model.device import Device, Fault
from .._model.scan_result import ScanResult
from .._model.settings import ScanSettings
from .._paths import AGENT_CONFIG_PATH
from .._scan.device_record import DeviceRecord, list_physical_devices
from .._scan.disabled import DISABLED_CODE, is_disabled
from .._scan.faults import read_faults
from .._scan.history import FaultHistory
from .._scan.identity import Identity, match_identities
from .._scan.scan import scan_host
from .._system.identity import read_boot_id
from .record import Attempt, RepairRecord


@dataclass
class Card:
    identity: Identity
    device: Device | None
    """The physical device. None if the card has left the PCI bus."""
    is_disabled: bool
    advertised_devices: list[Device] = field(default_factory=list)
    """The card or its partitions, as the kubelet knows them."""
    history: FaultHistory = field(default_factory=FaultHistory)
    attempt: Attempt | None = None

    @property
    def devices(self) -> list[Device]:
        return [self.device, *self.advertised_devices] if self.device else self.advertised_devices

    @property
    def faults(self) -> list[Fault]:
        faults = (fault for device in self.devices for fault in device.faults)
        return [fault for fault in dict.fromkeys(faults) if fault.code != DISABLED_CODE]

    @property
    def errors(self) -> list[Fault]:
        """The errors, except those that end by themselves or with another card's."""
        return [fault for fault in self.faults if fault.severity == "error" and fault.recovery_action != "none"]

    def describe_errors(self) -> str:
        return f"{self.identity}: {'; '.join(dict.fromkeys(fault.message for fault in self.errors))}"


@dataclass
class NodeState:
    scan_result: ScanResult
    cards: list[Card]
    """The cards that are not disabled."""
    disabled_cards: list[Card]
    record: RepairRecord
    boot_id: str | None

    @property
    def was_rebooted(self) -> bool:
        return self.record.boot_id not in (None, self.boot_id)

    def start_attempt(self, card: Card) -> Attempt:
        """Return the attempt of `card`, which is added to the record if it is new."""
        if not card.attempt:
            card.attempt = Attempt(card.identity)
            self.record.attempts.append(card.attempt)
        card.attempt.fault = card.attempt.fault or next((fault.message for fault in card.errors), None)
        return card.attempt


def read_node_state(host: Host, settings: ScanSettings, *, ignore_record: bool = False) -> NodeState:
    device_record, record = DeviceRecord(host), RepairRecord() if ignore_record else RepairRecord.read(host)
    # The agent's pod is paused during a repair, so the kernel log is read even if no agent has run in this boot.
    faults = read_faults(host, settings) if host.exists(AGENT_CONFIG_PATH) else None
    result = scan_host(host, settings, faults=faults, record=device_record)
    cards = _list_cards(result, device_record.list_driverless_devices(result, settings))
    identities = [card.identity for card in cards]
    recorded_cards = [card for card in device_record.cards if card.state != "removed"]
    for index, card_index in match_identities([card.identity for card in recorded_cards], identities).items():
        cards[card_index].history = recorded_cards[index].history
    for index, card_index in match_identities([attempt.identity for attempt in record.attempts], identities).items():
        cards[card_index].attempt = record.attempts[index]
    disabled_cards = [card for card in cards if card.is_disabled]
    cards = [card for card in cards if not card.is_disabled]
    return NodeState(result, cards, disabled_cards, record, read_boot_id(host))


def _list_cards(result: ScanResult, driverless_devices: list[Device]) -> list[Card]:
    cards = {
        device.id: Card(Identity.from_device(device), device, is_disabled(device))
        for device in list_physical_devices(result)
    }
    for device in result.devices:
        if card := cards.get(device.parent or device.id):
            card.advertised_devices.append(device)
    for card in cards.values():
        card.advertised_devices += [device for device in driverless_devices if device.pci == card.identity.pci]
    lost_cards: dict[str, Card] = {}
    for device in result.lost_devices:
        identity = Identity(device.parent or device.id, device.pci, device.serial)
        lost_cards.setdefault(identity.id, Card(identity, None, is_disabled(device))).advertised_devices.append(device)
    return [*cards.values(), *lost_cards.values()]
