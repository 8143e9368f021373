"""The checks that apply to every vendor: error counters, faults after the load, and the comparison of siblings."""

from __future__ import annotations

import re
import statistics

from .._backend.burn_in import METRICS, PEER_METRIC, BurnInBackend, Card
from .._host import Host
from .._model.scan_result import ScanResult
from .selection import get_fault_reason, list_cards

AER_COUNTERS = {
    "correctable PCIe errors": "aer_dev_correctable",
    "uncorrectable non-fatal PCIe errors": "aer_dev_nonfatal",
    "uncorrectable fatal PCIe errors": "aer_dev_fatal",
}
AER_TOTAL_PATTERN = re.compile(r"^TOTAL_ERR_\w+ (\d+)", re.MULTILINE)


def read_counters(host: Host, backend: BurnInBackend, cards: list[Card]) -> list[dict[str, int]]:
    """Return the vendor's and the kernel's error counters for each of `cards`."""
    vendor_counters, counters = backend.read_error_counters(host, cards), []
    for address in (card.device.pci for card in cards):
        counters.append(dict(vendor_counters.get(address or "", {})))
        for name, attribute in AER_COUNTERS.items() if address else ():
            if match := AER_TOTAL_PATTERN.search(host.read(f"/sys/bus/pci/devices/{address}/{attribute}") or ""):
                counters[-1][name] = int(match[1])
    return counters


def check_counters(card: Card, before: dict[str, int], after: dict[str, int]) -> None:
    card.counter_increases = {name: max(after[name] - count, 0) for name, count in before.items() if name in after}
    for name, increase in card.counter_increases.items():
        if increase and "uncorrectable" in name:
            card.add_outcome("error counters", "failed", f"{name} increased by {increase}")
    if card.outcomes and (unreadable_names := before.keys() - after.keys()):
        card.add_outcome("error counters", "incomplete", f"{min(unreadable_names)} cannot be read after the tests")


def check_health(cards: list[Card], scan: ScanResult) -> None:
    """Fail each of `cards` that is unhealthy or missing in `scan`, which ran after the tests."""
    current_cards = {card.device.id: card for card in list_cards(scan)}
    for card in cards:
        current_card = current_cards.get(card.device.id)
        if reason := get_fault_reason(current_card) if current_card else "the scan no longer finds it":
            card.add_outcome("health after the tests", "failed", reason)


def compare_siblings(cards: list[Card], tolerance_percent: int, *, has_all_cards: bool) -> None:
    """Fail each card with a measurement more than `tolerance_percent` below the median of its siblings.

    A good card's peer bandwidth is low if its partner on a fast link is slow or untested. It is therefore compared
    last, and only if `cards` are all of the node's, and none has failed.
    """
    for name in METRICS:
        if name != PEER_METRIC or (has_all_cards and not any(card.has_failed or card.partitions for card in cards)):
            _compare_metric([card for card in cards if name in card.measurements], name, tolerance_percent)


def _compare_metric(cards: list[Card], name: str, tolerance_percent: int) -> None:
    title, unit = METRICS[name]
    for card in cards:
        value = card.measurements[name]
        sibling_values = [
            other.measurements[name]
            for other in cards
            if other is not card
            and (other.configuration, len(other.partitions)) == (card.configuration, len(card.partitions))
        ]
        if sibling_values and value < (median := statistics.median(sibling_values)) * (1 - tolerance_percent / 100):
            card.lagging_metrics.append(name)
            message = f"{value:.1f} {unit} is {1 - value / median:.0%} below its siblings' {median:.1f}"
            card.add_outcome(title.lower(), "failed", message)
