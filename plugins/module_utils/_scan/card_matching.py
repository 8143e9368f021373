"""Compares one vendor's recorded cards with those of a scan, and decides which are lost and which were replaced."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from .._model.device import Device
from .identity import Identity, match_identities
from .recorded_card import RecordedCard


class CardMatch(NamedTuple):
    card: RecordedCard
    device: Device
    """The physical device. It has no device nodes if the driver has not created one for the card."""


def match_cards(cards: Sequence[RecordedCard], devices: Sequence[Device]) -> list[CardMatch]:
    """Pair `cards` with the physical `devices`. A removed card matches by its UUID or serial only."""
    ordered = sorted(cards, key=lambda card: card.state != "present")
    ordered = [card for card in ordered if card.state != "removed" or card.identity.uuid or card.identity.serial]
    identities = [
        Identity(card.identity.uuid or "", None, card.identity.serial) if card.state == "removed" else card.identity
        for card in ordered
    ]
    indexes = match_identities(identities, list(map(Identity.from_device, devices)))
    return [CardMatch(ordered[card_index], devices[device_index]) for card_index, device_index in indexes.items()]


def update_card_states(
    vendor: str, cards: list[RecordedCard], devices: Sequence[Device], addresses: set[str], unrecorded_count: int
) -> tuple[list[CardMatch], int]:
    """Set the state of `cards`, and return the matches, which include new cards, and the new `unrecorded_count`.

    `devices` are the physical devices, and `addresses` those of all the vendor's accelerators on the PCI bus.
    `unrecorded_count` is the number of addresses that had no recorded card, such as those that are passed through.
    """
    matches = match_cards(cards, devices)
    for card, device in matches:
        card.state = "present"
        if device.device_nodes and device.pci:
            card.identity = Identity(device.id, device.pci, device.serial or card.identity.serial)
    unmatched = [card for card in cards if card.state != "removed" and all(card is not match.card for match in matches)]
    new_matches = [
        CardMatch(RecordedCard(vendor, Identity.from_device(device)), device)
        for device in devices
        if device.device_nodes and device.pci in addresses and all(device is not match.device for match in matches)
    ]
    missing = []
    for card in unmatched:
        if _is_displaced(card, new_matches):
            card.state = "removed"
        elif card.identity.pci in addresses and not _is_displaced(card, matches):
            card.state = "present"  # passed through, or one of several chips on a card without a driver
        else:
            missing.append(card)
    known_addresses = {match.card.identity.pci for match in matches}
    known_addresses |= {card.identity.pci for card in unmatched if card not in missing}
    remaining_addresses = addresses - known_addresses - {match.device.pci for match in new_matches}
    added_count = max(len(addresses - known_addresses) - unrecorded_count, 0)
    if missing and len(remaining_addresses) > unrecorded_count:
        # The addresses may have been renumbered, which cannot be decided until the driver identifies the cards.
        return matches + new_matches, unrecorded_count
    _mark_missing_cards(missing, added_count)
    return matches + new_matches, len(remaining_addresses)


def _is_displaced(card: RecordedCard, matches: Sequence[CardMatch]) -> bool:
    identities = (match.card.identity for match in matches)
    return any(other.pci == card.identity.pci and other.conflicts_with(card.identity) for other in identities)


def _mark_missing_cards(cards: list[RecordedCard], added_count: int) -> None:
    """Mark `cards` as lost, except one address for each of the `added_count` cards that appeared at another."""
    ordered = sorted(cards, key=lambda card: (bool(card.history.active_entries), card.state == "lost"))
    replaced_addresses = list(dict.fromkeys(card.identity.pci for card in ordered))[:added_count]
    for card in cards:
        card.state = "removed" if card.identity.pci in replaced_addresses else "lost"
