"""Parsers for `cnmon info`.

A card's block ends with its processes, whose command lines are printed verbatim and may contain newlines. So a
workload can add text that looks like another card's block, though it cannot change or remove a real one.
"""

from __future__ import annotations

import re
from collections import Counter
from typing import NamedTuple

from ..._backend.discovery import get_block_pci_address
from ..._model.device import Fault
from ..._text import parse_indented_blocks, parse_mebibytes, parse_serial
from .health import find_faults

HEADING = r"Card \d+"
ADDRESS_KEYS = ("PCI", "Domain ID", "Bus num", "Device", "Function")
COMMAND_LINE = re.compile(r"^ +cmdline +:.*?^ +MLU Memory Usage +:", re.MULTILINE | re.DOTALL)
PROCESS_SECTION = re.compile(r"^ +Processes +:.*?(?=^Card \d+ *$|\Z)", re.MULTILINE | re.DOTALL)


class Mlu(NamedTuple):
    model: str | None
    memory_mib: int | None
    driver_version: str | None
    faults: tuple[Fault, ...]
    serial: str | None


def parse_blocks(text: str) -> dict[str, dict[str, str]]:
    """Return each card's fields by PCI address. An address that occurs twice gets no fields: one block is forged."""
    blocks = parse_indented_blocks(PROCESS_SECTION.sub("", COMMAND_LINE.sub("", text)), HEADING)
    addresses = [get_block_pci_address(block, *ADDRESS_KEYS) for block in blocks]
    counts = Counter(addresses)
    by_address = {key: block if counts[key] == 1 else {} for key, block in zip(addresses, blocks) if key}
    if addresses[0]:
        by_address[addresses[0]] = blocks[0]  # no command line precedes it
    if not by_address:
        raise ValueError("no device has a PCI address")
    return by_address


def parse_info(text: str) -> dict[str, Mlu | None]:
    """Return the cards by PCI address, with None for one whose output is ambiguous."""
    return {address: _parse_block(block) if block else None for address, block in parse_blocks(text).items()}


def parse_first_card(text: str) -> dict[str, Mlu | None]:
    """Parse `cnmon info -c N`, up to the first text that a workload controls."""
    return parse_info(re.split(r"^ +Processes +:", text, maxsplit=1, flags=re.MULTILINE)[0])


def _parse_block(block: dict[str, str]) -> Mlu:
    memory_mib = parse_mebibytes(block.get("Physical Memory Usage/Total"))
    return Mlu(
        block.get("Product Name"), memory_mib, block.get("Driver"), find_faults(block), parse_serial(block.get("SN"))
    )
