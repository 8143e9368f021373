"""Runs `dcgmi diag` of DCGM 3 or 4, and assigns its results to the cards."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from typing import Any, NamedTuple

from ..._backend.burn_in import BurnInContext, Card, OutcomeStatus
from ..._host import ToolMissingError, ToolTimeoutError

TEST_NAME = "dcgmi diag"
RUN_LEVELS = {"short": "2", "long": "3"}
DISCOVERY_TIMEOUT = 60
GPU_PATTERN = re.compile(r"^\| (\d+) +\| Name:.*\n(?:\| +\|.*\n)*?\| +\| Device UUID: (\S+)", re.MULTILINE)
SOFTWARE_CATEGORY = "Deployment"
"""Its tests check the installation, such as the persistence mode, so they neither pass nor fail a card."""


class DiagnosticResult(NamedTuple):
    gpu_id: str | None
    """None if the result applies to all GPUs."""
    is_software: bool
    status: str
    description: str


def run_diagnostics(context: BurnInContext, cards: list[Card]) -> None:
    if not context.host.find_tool("dcgmi"):
        return
    cards_by_model = defaultdict(list)  # DCGM refuses a group of different models
    for card in cards:
        if card.partitions:
            card.add_outcome(TEST_NAME, "skipped", "the card is partitioned")
        else:
            cards_by_model[card.device.model].append(card)
    for group in cards_by_model.values():
        try:
            _run_group(context, group)
        except (ToolMissingError, ToolTimeoutError) as error:
            for card in group:
                card.add_outcome(TEST_NAME, "incomplete", str(error))


def _run_group(context: BurnInContext, cards: list[Card]) -> None:
    listing = context.host.run(["dcgmi", "discovery", "-l"], DISCOVERY_TIMEOUT)
    gpu_ids = {uuid: gpu_id for gpu_id, uuid in GPU_PATTERN.findall(listing.stdout)}
    listed_cards = {gpu_ids[card.device.id]: card for card in cards if card.device.id in gpu_ids}
    for card in cards:
        if card.device.id not in gpu_ids:
            card.add_outcome(TEST_NAME, "skipped", f"DCGM does not list the card: {listing.summary[:200]}")
    if not listed_cards:
        return
    command = ["dcgmi", "diag", "-r", RUN_LEVELS[context.level], "-i", ",".join(listed_cards), "-j"]
    context.report_progress(" ".join(command))
    output = context.host.run(command, context.tool_timeout)
    try:
        results = parse_report(output.stdout)
    except (ValueError, LookupError, TypeError, AttributeError):
        for card in listed_cards.values():
            card.add_outcome(TEST_NAME, "incomplete", f"it gave no results: {output.summary}")
        return
    for gpu_id, card in listed_cards.items():
        card.add_outcome(TEST_NAME, *_evaluate_results([item for item in results if item.gpu_id in (gpu_id, None)]))


def parse_report(text: str) -> list[DiagnosticResult]:
    report = json.JSONDecoder().raw_decode(text[text.index("{") :])[0]
    categories = (report.get("DCGM Diagnostic") or report["DCGM GPU Diagnostic"])["test_categories"]
    return [
        _parse_result(category["category"], test["name"], result)
        for category in filter(None, categories)
        for test in filter(None, category.get("tests", []))
        for result in filter(None, test.get("results", []))  # version 3 pads its arrays with nulls
        if result.get("entity_group", "GPU") == "GPU"
    ]


def _parse_result(category: str, test_name: str, result: dict[str, Any]) -> DiagnosticResult:
    gpu_id = result.get("entity_id", result.get("gpu_id"))
    warnings = result.get("warnings") or []
    if not isinstance(warnings, str):
        warnings = " ".join(entry.get("warning") or entry.get("warnings", "") for entry in filter(None, warnings))
    description = f"{test_name}: {warnings[:300]}" if warnings else test_name
    is_software = category == SOFTWARE_CATEGORY
    return DiagnosticResult(None if gpu_id is None else str(gpu_id), is_software, result["status"], description)


def _evaluate_results(results: list[DiagnosticResult]) -> tuple[OutcomeStatus, str | None]:
    hardware_results = [result for result in results if not result.is_software]
    if failures := [result.description for result in hardware_results if result.status == "Fail"]:
        return "failed", "; ".join(failures)
    notes = "; ".join(result.description for result in results if result.status in ("Fail", "Warn"))
    if any(result.status in ("Pass", "Warn") for result in hardware_results):
        return "passed", notes or None
    return "skipped", notes or "it ran no hardware test"
