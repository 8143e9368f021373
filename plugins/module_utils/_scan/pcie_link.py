"""Checks the width of each PCIe link between a card and its root port. Speed is ignored: an idle card lowers it."""

from __future__ import annotations

from collections.abc import Iterator

from .._backend.health import create_warning
from .._host import Host
from .._model.device import Fault
from .._system.pci import PciFunction

VALID_WIDTHS = ("1", "2", "4", "8", "12", "16", "32")
"""A virtual function reports 0, and a function that does not respond 63 or 255."""
EMULATED_PORT_VENDORS = ("0x1b36", "0x15ad", "0x1414", "0x1d0f", "0x1ae0")
"""QEMU, VMware, Microsoft, Amazon and Google. The maximum of a hypervisor's port is not that of the physical one."""


def find_faults(host: Host, function: PciFunction) -> Iterator[Fault]:
    path = (function.address, *function.upstream_ports)
    # Every second pair is the two ports of one switch, which have no link between them.
    for depth in range(0, len(path) - 1, 2):
        directory = function.directory + "/.." * depth
        width, max_width = (_read_width(host, directory, kind) for kind in ("current", "max"))
        if not 0 < width < max_width or host.read(f"{directory}/../vendor") in EMULATED_PORT_VENDORS:
            continue
        if width < (expected_width := min(max_width, _read_width(host, f"{directory}/..", "max"))):
            message = f"the PCIe link between {path[depth + 1]} and {path[depth]} has {width} of {expected_width} lanes"
            yield create_warning("pcie-link-width", message, "inspect")


def _read_width(host: Host, directory: str, kind: str) -> int:
    """Return the `kind` of link width, `current` or `max`, or 0 if it is unknown."""
    text = host.read(f"{directory}/{kind}_link_width") or ""
    return int(text) if text in VALID_WIDTHS else 0
