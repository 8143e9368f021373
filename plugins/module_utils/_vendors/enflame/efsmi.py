"""Parsers for efsmi."""

from __future__ import annotations

import re
from typing import NamedTuple

from ..._backend.discovery import get_block_pci_address
from ..._system import pci
from ..._text import parse_indented_blocks, parse_mebibytes, parse_serial
from .health import Health, evaluate_health

HEADING = r"DEV ID \d+"
ROW_PAIR = re.compile(
    r"^[|*] *\d+ +(?P<name>[^|\n]+?) *\|[^|\n]*\| *(?P<pci>\S+) .*\n"
    r"[|*][^|\n]*\| *(?P<size>\d+)(?P<unit>MiB|G) .*[|*] *$",
    re.MULTILINE,
)


class Gcu(NamedTuple):
    model: str | None
    memory_mib: int | None
    health: Health
    serial: str | None = None


class Report(NamedTuple):
    driver_version: str | None
    gcus: dict[str, Gcu]
    """By PCI address."""


def parse_blocks(text: str) -> dict[str, dict[str, str]]:
    """Parse `efsmi -q` into each card's fields by PCI address."""
    blocks: dict[str, dict[str, str]] = {}
    for block in parse_indented_blocks(text, HEADING):
        if address := get_block_pci_address(block, "PCIe Info", "Domain", "Bus", "Dev", "Func"):
            blocks.setdefault(address, block)
    if not blocks:
        raise ValueError("no device has a PCI address")
    return blocks


def parse_query(text: str) -> Report:
    """Parse `efsmi -q`, the only output that has health. Older drivers name the memory `Mem Size`."""
    blocks = parse_blocks(text)
    gcus = {
        address: Gcu(
            _parse_model(block.get("Device Info/Dev Name", "")),
            parse_mebibytes(block.get("Device Mem Info/Total Size") or block.get("Device Mem Info/Mem Size")),
            evaluate_health(block),
            parse_serial(block.get("Device Info/Dev SN")),
        )
        for address, block in blocks.items()
    }
    return Report(next(iter(blocks.values())).get("Driver Info/Ver"), gcus)


def parse_table(text: str) -> Report:
    """Parse plain `efsmi`, from 2023 on. The device table comes first, so later rows replace nothing."""
    gcus: dict[str, Gcu] = {}
    for row in ROW_PAIR.finditer(text.replace("\r", "")):
        if address := pci.normalize_address(row["pci"]):
            memory_mib = int(row["size"]) * (1024 if row["unit"] == "G" else 1)
            gcus.setdefault(address, Gcu(_parse_model(row["name"]), memory_mib, Health()))
    if not gcus:
        raise ValueError("it lists no device")
    version = re.search(r"Driver Ver: *([\w.]+)", text)
    return Report(version[1] if version else None, gcus)


def _parse_model(name: str) -> str | None:
    if name in ("", "N/A"):
        return None
    return name.rsplit(maxsplit=1)[-1].replace("(", "-").rstrip(")")
