"""AMD's burn-in: the test levels of the ROCm Validation Suite, which it has from ROCm 7.2."""

from __future__ import annotations

import re
from collections import Counter

from ..._backend.burn_in import BurnInBackend, BurnInContext, Card, OutcomeStatus
from ..._host import Host, ToolMissingError, ToolTimeoutError
from ..._text import parse_key_values
from .health import RAS_COUNTER_PATTERN

TEST_NAME = "rvs"
EXTRA_TOOL_DIRECTORIES = ("/opt/rocm/bin",)
RUN_LEVELS = {"short": "2", "long": "4"}
LISTING_TIMEOUT = 60
GPU_PATTERN = re.compile(r"^(\S+) - GPU\[ *\d+ - +(\d+)\]", re.MULTILINE)
RESULT_PATTERN = re.compile(r"\| (\S+) *\| \w+ *\| (?:\x1b\[\d+m)?(PASS|FAIL|ERROR)\b")
"""A row of the summary: the action, its module and its result. ROCm 7.2 exits with 0 after a failed action."""
RAS_COUNTER_NAMES = {"ce": "correctable RAS errors", "ue": "uncorrectable RAS errors"}


class AmdBurnIn(BurnInBackend):
    def run_vendor_tool(self, context: BurnInContext, cards: list[Card]) -> None:
        try:
            if context.has_busy_cards and context.host.find_tool("rvs", EXTRA_TOOL_DIRECTORIES):
                _add_outcomes(cards, "skipped", "its peer test would also load the GPUs that are in use")
            else:
                _run_validation_suite(context, cards)
        except ToolMissingError as error:
            _add_outcomes(cards, "skipped", str(error))
        except ToolTimeoutError as error:
            _add_outcomes(cards, "incomplete", str(error))

    def read_error_counters(self, host: Host, cards: list[Card]) -> dict[str, Counter[str]]:
        counters = {card.device.pci or "": Counter[str]() for card in cards}
        for address, card_counters in counters.items():
            directory = f"/sys/bus/pci/devices/{address}/ras"
            for name in filter(RAS_COUNTER_PATTERN.fullmatch, host.list_directory(directory)):
                for key, value in parse_key_values(host.read(f"{directory}/{name}")).items():
                    if key in RAS_COUNTER_NAMES and value.isdecimal():
                        card_counters[RAS_COUNTER_NAMES[key]] += int(value)
        return counters


def _add_outcomes(cards: list[Card], status: OutcomeStatus, message: str | None) -> None:
    for card in cards:
        card.add_outcome(TEST_NAME, status, message)


def _run_validation_suite(context: BurnInContext, cards: list[Card]) -> None:
    listing = context.host.run(["rvs", "-g"], LISTING_TIMEOUT, EXTRA_TOOL_DIRECTORIES)
    gpu_ids: dict[str | None, list[str]] = {}
    for address, gpu_id in GPU_PATTERN.findall(listing.stdout):
        # The partitions of a card differ in the function number, or not at all.
        slot = address.lower().rpartition(".")[0]
        for card_address in {card.device.pci for card in cards if (card.device.pci or "").startswith(f"{slot}.")}:
            gpu_ids.setdefault(card_address, []).append(gpu_id)
    _add_outcomes([card for card in cards if card.device.pci not in gpu_ids], "skipped", "`rvs -g` does not list it")
    if not gpu_ids:
        return
    joint_outcome = _run_level(context, [gpu_id for ids in gpu_ids.values() for gpu_id in ids])
    outcomes = dict.fromkeys(gpu_ids, joint_outcome)
    # The summary does not name the GPU that failed.
    if joint_outcome[0] == "failed" and len(gpu_ids) > 1:
        single_outcomes = {address: _run_level(context, ids) for address, ids in gpu_ids.items()}
        if any(status == "failed" for status, _message in single_outcomes.values()):
            outcomes = single_outcomes
    for address, outcome in outcomes.items():
        _add_outcomes([card for card in cards if card.device.pci == address], *outcome)


def _run_level(context: BurnInContext, gpu_ids: list[str]) -> tuple[OutcomeStatus, str | None]:
    command = ["rvs", "-r", RUN_LEVELS[context.level], "-i", ",".join(dict.fromkeys(gpu_ids))]
    context.report_progress(" ".join(command))
    output = context.host.run(command, context.tool_timeout, EXTRA_TOOL_DIRECTORIES)
    results = RESULT_PATTERN.findall(output.stdout)
    if failed_actions := dict.fromkeys(action for action, result in results if result == "FAIL"):
        return "failed", f"failed actions: {', '.join(failed_actions)}"
    if not results:
        return "skipped", f"it gave no results; test levels need ROCm 7.2 and a supported model: {output.summary[:200]}"
    if output.status or any(result == "ERROR" for _action, result in results):
        return "incomplete", f"an action could not run, and the exit status is {output.status}"
    return "passed", None


BACKEND = AmdBurnIn()
