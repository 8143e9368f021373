"""Parsers for npu-smi."""

from __future__ import annotations

import re
from typing import NamedTuple

from ..._system import pci
from ..._text import parse_key_values


class Chip(NamedTuple):
    npu: int
    chip: int
    physical_id: int
    """The N of /dev/davinciN, according to the table. The backend validates it against /dev."""
    name: str
    health: str
    pci: str | None
    memory_mib: int | None
    has_hbm: bool


class Table(NamedTuple):
    version: str | None
    chips: list[Chip]


class Utilization(NamedTuple):
    """The values as printed, which may be NA or a dash."""

    power: str
    temperature: str
    use: str
    memory_used: str


def parse_table(text: str) -> Table:
    device_table = _get_device_table(text)
    has_hbm = "HBM-Usage" in device_table
    chips = [_parse_chip(first, second, has_hbm=has_hbm) for first, second in _split_row_pairs(device_table)]
    if len({chip.physical_id for chip in chips}) < len(chips):
        raise ValueError("two chips have the same physical id")
    version = re.search(r"Version: (\S+)", device_table)
    return Table(version[1] if version else None, chips)


def parse_utilization(text: str) -> dict[tuple[int, int], Utilization]:
    """Return the values by NPU and chip. They are not in `Table`, which the agent compares to detect a change."""
    utilization = {}
    for chip, (first, second) in zip(parse_table(text).chips, _split_row_pairs(_get_device_table(text))):
        power, temperature = [*first[-1].split(), "NA", "NA"][:2]
        use = [*second[-1].split(), "NA"][0]
        utilization[chip.npu, chip.chip] = Utilization(power, temperature, use, _parse_memory_usage(second[-1])[0])
    return utilization


def _get_device_table(text: str) -> str:
    """Return the output of `npu-smi info` before its table of processes, whose names workloads control."""
    return re.split(r"^.*Process id.*$", text, maxsplit=1, flags=re.MULTILINE)[0]


def _parse_memory_usage(cell: str) -> tuple[str, str]:
    """Return the last `used / total` pair, as printed."""
    pairs: list[tuple[str, str]] = re.findall(r"([^\s/]+)\s*/\s*([^\s/]+)", cell)
    return pairs[-1] if pairs else ("NA", "NA")


def _split_row_pairs(device_table: str) -> list[tuple[list[str], list[str]]]:
    """Return the two rows of each chip. The driver's log messages may surround the table."""
    lines = [line for line in map(str.strip, device_table.splitlines()) if line.startswith(("+", "|"))]
    if not lines or not re.fullmatch(r"\+[-=+]+\+", lines[-1]):
        raise ValueError("the table is truncated")
    rows = [[cell.strip() for cell in line.strip("|").split("|")] for line in lines if line.startswith("|")]
    start = next((index + 1 for index, row in enumerate(rows) if "Bus-Id" in row), None)
    body = rows[start:] if start else []
    if not body or len(body) % 2:
        raise ValueError("it lists no complete chip")
    return list(zip(body[::2], body[1::2]))


def _parse_chip(first: list[str], second: list[str], *, has_hbm: bool) -> Chip:
    npu, name = " ".join(first[:-2]).split(maxsplit=1)
    numbers = [int(word) for word in " ".join(second[:-2]).split()] or [0]
    if not first[-2].isalpha() or not (pci.normalize_address(second[-2]) or second[-2] == "NA"):
        raise ValueError("a chip's two lines do not belong together")
    total = _parse_memory_usage(second[-1])[1]
    memory = int(total) if total.isdecimal() else None
    physical_id = numbers[1] if len(numbers) > 1 else int(npu)
    return Chip(
        int(npu), numbers[0], physical_id, name, first[-2], pci.normalize_address(second[-2]), memory or None, has_hbm
    )


def parse_error_codes(text: str) -> tuple[str, ...]:
    """Parse `npu-smi info -t health -i N -c K`. Any other `text` has no codes, and is not a failure of the tool."""
    section = re.search(r"Error Code +:(.*?)Error Information", text, re.DOTALL)
    return tuple(sorted(re.findall(r"\b[0-9A-F]{8,9}\b", section[1].upper()))) if section else ()


def parse_product(text: str) -> str:
    """Parse `npu-smi info -t product -i N`."""
    if not text.endswith("\n"):
        raise ValueError("it is truncated")  # "Atlas 300V" is also the start of "Atlas 300V Pro"
    return parse_key_values(text)["Product Type"]


def parse_vnpus(text: str) -> dict[int, str]:
    """Parse `npu-smi info -t info-vnpu -i N -c K` into each vNPU's template, by id."""
    total = re.search(r"Total number of vnpu: *(\d+)", text)
    rows = re.findall(r"^\| *(\d+) *(?:\|[^|\n]*){3}\| *(vir\w+) *\|", text, re.MULTILINE)
    if not total or int(total[1]) != len(rows):
        raise ValueError("its list of vNPUs is incomplete")
    return {int(vnpu_id): template for vnpu_id, template in rows}
