"""Renders summary.txt, the file of an archive that a person reads first."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from .._model.facts import DeviceFacts
from .entry import Entry
from .sections import list_devices


def render_summary(title: str, facts: Mapping[str, Any], scan_error: str | None, entries: Sequence[Entry]) -> str:
    drivers = facts.get("drivers", {})
    sections = {
        "The scan failed": [scan_error] if scan_error else [],
        "Drivers": [f"{vendor} {driver['version'] or 'version unknown'}" for vendor, driver in drivers.items()],
        "Devices": [line for device in list_devices(facts) for line in _describe_device(device)],
        "Problems": [f"{problem['code']}: {problem['message']}" for problem in facts.get("problems", [])],
        "Incomplete or failed items": [
            f"{entry.source}: {entry.status}, {entry.detail}"
            for entry in entries
            if entry.status not in ("collected", "missing")
        ],
        "Tools that are not installed": sorted(
            {entry.source.partition(" ")[0] for entry in entries if entry.status == "missing"}
        ),
    }
    blocks = ["\n  ".join([heading, *lines]) for heading, lines in sections.items() if lines]
    return "\n\n".join([title, *blocks]) + "\n"


def _describe_device(device: DeviceFacts) -> list[str]:
    fields = (device["pci"], device["model"], device["id"], f"serial {device['serial'] or 'unknown'}", device["health"])
    return [
        "  ".join(filter(None, fields)),
        *(
            f"  {fault['severity']} {fault['code']}: {fault['message']} (recovery action: {fault['recovery_action']})"
            for fault in device["faults"]
        ),
    ]
