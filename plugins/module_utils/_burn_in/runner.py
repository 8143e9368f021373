"""Runs a node's burn-in from start to end."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from typing import TypedDict

from .._backend.burn_in import BurnInContext, Card
from .._host import Host
from .._scan.scan import scan_host
from . import evaluation
from .request import BurnInRequest
from .result import DeviceResult, build_tested_result, build_untested_result
from .selection import Selection, get_backend, select_cards
from .site_command import run_site_command


class BurnInResult(TypedDict):
    devices: list[DeviceResult]
    is_whole_node: bool
    """Whether the request selects every device of the node."""


def plan_burn_in(host: Host, request: BurnInRequest) -> BurnInResult:
    """Return which cards a run would test."""
    selection = select_cards(host, scan_host(host, request.scan_settings), request.device_names)
    reason = f"it is idle, and would get the {request.level} burn-in"
    return _build_result(selection, [build_untested_result(card, "check-mode", reason) for card in selection.cards])


def run_burn_in(host: Host, request: BurnInRequest, report_progress: Callable[[str], None]) -> BurnInResult:
    selection = select_cards(host, scan_host(host, request.scan_settings), request.device_names)
    cards_by_vendor = defaultdict(list)
    for card in selection.cards:
        cards_by_vendor[card.device.backend_name].append(card)
    for vendor, cards in cards_by_vendor.items():
        is_busy = vendor in selection.busy_vendors
        context = BurnInContext(host, request.level, request.seconds, request.tool_timeout, is_busy, report_progress)
        _run_vendor_tests(context, request, vendor, cards)
    if tested_cards := [card for card in selection.cards if card.outcomes]:
        report_progress("health check")
        evaluation.check_health(tested_cards, scan_host(host, request.scan_settings))
        has_all_cards = selection.is_whole_node and not selection.untested
        evaluation.compare_siblings(tested_cards, request.tolerance_percent, has_all_cards=has_all_cards)
    return _build_result(selection, list(map(build_tested_result, selection.cards)))


def _run_vendor_tests(context: BurnInContext, request: BurnInRequest, vendor: str, cards: list[Card]) -> None:
    """A card that has failed gets no further test, because it could hang one that the others share."""
    backend = get_backend(vendor)
    counters_before = evaluation.read_counters(context.host, backend, cards)
    backend.run_load_tests(context, cards)
    if request.uses_vendor_tools and (remaining_cards := [card for card in cards if not card.has_failed]):
        backend.run_vendor_tool(context, remaining_cards)
    if vendor in request.commands and (remaining_cards := [card for card in cards if not card.has_failed]):
        run_site_command(context, remaining_cards, request.commands[vendor])
    for card, before, after in zip(cards, counters_before, evaluation.read_counters(context.host, backend, cards)):
        evaluation.check_counters(card, before, after)


def _build_result(selection: Selection, results: list[DeviceResult]) -> BurnInResult:
    devices = sorted([*results, *selection.untested], key=lambda result: (result["pci"] or "~", result["id"]))
    return {"devices": devices, "is_whole_node": selection.is_whole_node}
