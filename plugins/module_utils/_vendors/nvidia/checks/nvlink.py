"""Checks for NVLinks that are down, from `nvidia-smi nvlink -s`.

Inactive links are normal on a card without a bridge, and in a virtual machine that has only some GPUs of a board.
So a GPU is compared with the other GPUs of its model.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ...._backend.health import add_faults, create_warning
from ...._backend.scan_context import ScanContext
from ...._model.device import Device

COMMAND = ("nvidia-smi", "nvlink", "-s")
GPU_SECTION = re.compile(r"^GPU \d+: .*\(UUID: (\S+)\)\n((?:(?!GPU \d).*\n)*)", re.MULTILINE)
ACTIVE_LINK = re.compile(r"^\s*Link \d+: [\d.]+ GB/s", re.MULTILINE)
INACTIVE_LINK = re.compile(r"^\s*Link \d+: <inactive>|all links are inactive", re.MULTILINE | re.IGNORECASE)


class LinkStatus(NamedTuple):
    active_count: int
    has_inactive: bool


def parse_status(text: str) -> dict[str, LinkStatus]:
    """Return the status by GPU UUID. Any other `text` gives none, so that this query never counts as a tool failure."""
    return {
        uuid: LinkStatus(len(ACTIVE_LINK.findall(section)), bool(INACTIVE_LINK.search(section)))
        for uuid, section in GPU_SECTION.findall(f"{text}\n")
    }


def check_links(context: ScanContext, devices: Sequence[Device], statuses: Mapping[str, LinkStatus]) -> None:
    listed = [(device, statuses[device.id]) for device in devices if device.id in statuses]
    link_counts = {
        device.model: status.active_count
        for device, status in listed
        if status.active_count and not status.has_inactive
    }
    for device, status in listed:
        # Without a switch, a GPU with no active link may be a card without a bridge.
        is_connected = status.active_count or context.driver_details["nvswitches"] or device.details.get("fabric")
        if status.has_inactive and is_connected and status.active_count < link_counts.get(device.model, 0):
            message = f"only {status.active_count} of its {link_counts[device.model]} NVLinks are active"
            fault = create_warning("nvlink-down", message, "inspect")
            add_faults(context, [device], [fault], f"{device.id} at {device.pci}")
