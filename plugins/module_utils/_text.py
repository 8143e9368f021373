"""Parsers for text formats that several tools and kernel files share."""

from __future__ import annotations

import re


def parse_key_values(text: str | None, separator: str = ":") -> dict[str, str]:
    pairs = (line.partition(separator) for line in (text or "").splitlines())
    return {key.strip(): value.strip() for key, matched_separator, value in pairs if matched_separator}


def parse_indented_blocks(text: str, heading: str) -> list[dict[str, str]]:
    """Return a mapping of the lines below each match of `heading`. A key is a path, such as `PCIe Info/Bus`."""
    blocks: list[dict[str, str]] = []
    parents: list[tuple[int, str]] = []
    for line in text.splitlines():
        if re.fullmatch(heading, line.strip()):
            blocks.append({})
            parents = []
        elif blocks and line.strip():
            depth = len(line) - len(line.lstrip())
            key, _colon, value = line.partition(":")
            parents = [*(parent for parent in parents if parent[0] < depth), (depth, key.strip())]
            blocks[-1]["/".join(name for _depth, name in parents)] = value.strip()
    if not blocks:
        raise ValueError("it lists no device")
    return blocks


def parse_serial(text: str | None) -> str | None:
    """Return `text` if it is a serial number, and None for a placeholder such as `N/A`."""
    return text if text and re.fullmatch(r"[\w.-]{1,64}", text) and re.search(r"\d", text) else None


def parse_mebibytes(text: str | None) -> int | None:
    match = re.fullmatch(r"(\d+) ?MiB", (text or "").strip())
    return int(match[1]) or None if match else None
