"""The hardware faults of this boot, from the kernel log. A fault lasts until its card is reset or it is cleared."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from .._backend.discovery import DiscoveryBackend
from .._files import VersionedJson
from .._host import Host
from .._model.device import Device, Fault, RecoveryAction
from .._model.kernel_event import KernelEvent
from .._model.settings import ScanSettings
from .._registry.discovery import DISCOVERY_BACKENDS
from .._system import kmsg, pci
from .state_file import load_state

FAULT_RECORD = VersionedJson("/run/accel/faults.json", version=1)
NO_ERROR_NUMBER = 0
LEGACY_VENDOR = "nvidia"  # vendor-name: release 0.2.0 stores only this vendor's faults, and no vendor key


class CardFaults(NamedTuple):
    vendor: str
    reasons: dict[int, str]
    """By error number or NO_ERROR_NUMBER, oldest first."""
    recovery_actions: dict[int, RecoveryAction]
    """With the keys of `reasons`."""
    binding: int | None
    """The value of `pci.get_binding_id` when the last fault was read."""
    seen_by_tool: bool = False
    """Whether the vendor's tool has reported that the card needs a reset."""
    affects_all_cards: bool = False

    @classmethod
    def from_dict(cls, entry: dict[str, Any]) -> CardFaults:
        vendor = entry.get("vendor", LEGACY_VENDOR)
        reasons = {int(number): str(text) for number, text in entry.get("reasons") or _migrate_reason(entry["reason"])}
        actions = dict(entry.get("recovery_actions", ()))
        return cls(
            vendor,
            reasons,
            {number: actions.get(number) or _infer_recovery_action(vendor, number) for number in reasons},
            entry["binding"],
            bool(entry["seen_by_tool"]),
            bool(entry.get("affects_all_cards")),
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "vendor": self.vendor,
            "reason": next(iter(self.reasons.values())),  # the only one that release 0.2.0 reads
            "reasons": list(self.reasons.items()),
            "recovery_actions": [(number, self.recovery_actions[number]) for number in self.reasons],
            "binding": self.binding,
            "seen_by_tool": self.seen_by_tool,
            "affects_all_cards": self.affects_all_cards,
        }

    def list_faults(self, settings: ScanSettings) -> list[Fault]:
        """Return the faults that `settings` do not ignore, oldest first."""
        backend = DISCOVERY_BACKENDS.get(self.vendor) or DiscoveryBackend()
        return [
            Fault(
                backend.get_fault_code(number or None),
                text,
                recovery_action=self.recovery_actions[number],
                error_number=number or None,
            )
            for number, text in self.reasons.items()
            if number not in settings.xid_ignore
        ]


class _StoredState(NamedTuple):
    cards: dict[str, CardFaults]
    read_up_to: int
    """The sequence number of the last record that has been applied."""
    had_faults: bool
    """Whether the log has a fault up to that record, which would count again if this state were lost."""
    replayed_addresses: set[str]
    """The cards with an entry of release 0.2.0, whose records are classified again."""


class FaultState:
    """The stored faults, to which `apply_records` adds those that the kernel has logged since."""

    def __init__(self, host: Host) -> None:
        self._host = host
        stored, self.problems = load_state(host, FAULT_RECORD, _parse_record)
        self.cards, self.read_up_to, self.had_faults, self._replayed_addresses = stored

    def to_dict(self) -> dict[str, Any]:
        cards = {address: card.to_dict() for address, card in self.cards.items()}
        return {"cards": cards, "read_up_to": self.read_up_to, "had_faults": self.had_faults}

    def apply_records(self, records: Iterable[tuple[int, str]], settings: ScanSettings) -> list[KernelEvent]:
        """Apply the kernel log's `records`, and return the events that had not been applied before."""
        events = []
        for sequence_number, text in records:
            is_new = sequence_number > self.read_up_to
            for event in parse_events(text, settings) if is_new or self._replayed_addresses else ():
                if is_new or event.address in self._replayed_addresses:
                    events.append(event)
                    self._apply_event(event)
                    self.read_up_to = max(sequence_number, self.read_up_to)
        self._replayed_addresses = set()
        return events

    def _apply_event(self, event: KernelEvent) -> None:
        card, number = self.cards.get(event.address), event.error_number or NO_ERROR_NUMBER
        if event.action == "reloaded":
            self.cards = {address: other for address, other in self.cards.items() if other.vendor != event.vendor}
        elif event.action == "recovered":
            if card and event.only_own_code and card.reasons.keys() - {number}:
                reasons = {other: text for other, text in card.reasons.items() if other != number}
                actions = {other: card.recovery_actions[other] for other in reasons}
                self.cards[event.address] = card._replace(reasons=reasons, recovery_actions=actions)
            else:
                self.cards.pop(event.address, None)
        elif event.action != "none":
            self.had_faults = True
            is_current = card and not self._was_rebound(event.address)
            reasons, actions = (card.reasons, card.recovery_actions) if card and is_current else ({}, {})
            self.cards[event.address] = CardFaults(
                event.vendor,
                {**reasons, number: reasons.get(number, event.description)},
                {**actions, number: actions.get(number, event.action)},
                pci.get_binding_id(self._host, event.address),
                affects_all_cards=event.affects_all_cards,
            )

    def list_faults(self, settings: ScanSettings) -> dict[str, list[Fault]]:
        """Return the active faults by PCI address. A card that its driver has bound again since has none."""
        return {
            address: faults
            for address, card in self.cards.items()
            if not self._was_rebound(address) and (faults := card.list_faults(settings))
        }

    def list_reasons(self, settings: ScanSettings) -> dict[str, str]:
        """Return the message of each card's oldest active fault, by PCI address."""
        return {address: faults[0].message for address, faults in self.list_faults(settings).items()}

    def mark_devices(self, devices: Iterable[Device], settings: ScanSettings) -> None:
        faults_by_address = self.list_faults(settings)
        for device in devices:
            for address, faults in faults_by_address.items():
                card = self.cards[address]
                is_affected = card.vendor == device.vendor if card.affects_all_cards else address == device.pci
                for fault in faults if is_affected and not _was_reset_by_tool(card, device) else ():
                    device.add_fault(fault)

    def clear_reset_cards(self, devices: Iterable[Device]) -> None:
        """Delete the faults of each card that has been reset, according to `devices` or its driver binding."""
        for device in devices:
            if device.pci and (card := self.cards.get(device.pci)):
                if _was_reset_by_tool(card, device):
                    del self.cards[device.pci]
                elif device.details.get("needs_reset"):
                    self.cards[device.pci] = card._replace(seen_by_tool=True)
        self.cards = {address: card for address, card in self.cards.items() if not self._was_rebound(address)}

    def _was_rebound(self, address: str) -> bool:
        return pci.get_binding_id(self._host, address) not in (None, self.cards[address].binding)


def read_faults(host: Host, settings: ScanSettings) -> FaultState:
    """Return the current faults, also if the agent is stopped or cannot write its file. Changes nothing."""
    state = FaultState(host)
    with contextlib.suppress(OSError):
        descriptor = kmsg.open_log(host)
        try:
            state.apply_records(kmsg.read_records(descriptor), settings)
        finally:
            os.close(descriptor)
    return state


def parse_events(message: str, settings: ScanSettings) -> list[KernelEvent]:
    """Classify `message`, a line of the kernel log, with the overrides in `settings`."""
    events = (backend.parse_kernel_message(message) for backend in DISCOVERY_BACKENDS.values())
    return [_apply_overrides(event, settings) for event in events if event]


def _was_reset_by_tool(card: CardFaults, device: Device) -> bool:
    """Return whether the vendor's tool has requested a reset of `card`, and no longer does."""
    return card.seen_by_tool and device.details.get("needs_reset") is False


def _apply_overrides(event: KernelEvent, settings: ScanSettings) -> KernelEvent:
    if event.action != "recovered" and event.error_number in settings.xid_ignore:
        return event._replace(action="none")
    if event.action == "none" and event.error_number in settings.xid_fatal:
        return event._replace(action="reset")
    return event


def _parse_record(stored: dict[str, Any]) -> _StoredState:
    entries = stored.get("cards", {})
    cards = {address: CardFaults.from_dict(entry) for address, entry in entries.items()}
    return _StoredState(
        {address: card for address, card in cards.items() if card.reasons},
        int(stored.get("read_up_to", -1)),
        bool(stored.get("had_faults", cards)),
        {address for address, entry in entries.items() if "reasons" not in entry},
    )


def _migrate_reason(reason: str) -> list[tuple[int, str]]:
    """Convert the `reason` of release 0.2.0, which stores only the text of a card's last Xid, also a harmless one."""
    if not (match := re.match(r"Xid (\d+)", reason)):
        return [(NO_ERROR_NUMBER, reason)]
    number = int(match[1])
    return [] if DISCOVERY_BACKENDS[LEGACY_VENDOR].get_recovery_action(number) == "none" else [(number, reason)]


def _infer_recovery_action(vendor: str, error_number: int) -> RecoveryAction:
    """Return the action for a fault that was stored without one. If the vendor's is `none`, `xid_fatal` listed it."""
    backend = DISCOVERY_BACKENDS.get(vendor)
    action = backend.get_recovery_action(error_number) if backend and error_number else "none"
    return "reset" if action == "none" else action
