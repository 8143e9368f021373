"""Checks the kernel's PCIe Advanced Error Reporting counters. They restart only when the function is enumerated."""

from __future__ import annotations

import re
from collections.abc import Iterator

from .._backend.health import create_warning
from .._host import Host
from .._model.device import Fault
from .._system.pci import PciFunction

NONZERO_TOTAL = re.compile(r"^TOTAL_ERR_(?:NON)?FATAL [1-9]", re.MULTILINE)


def find_faults(host: Host, function: PciFunction) -> Iterator[Fault]:
    if _has_errors(host, f"{function.directory}/aer_dev_fatal"):
        yield Fault("pcie-aer-fatal", "it has reported a fatal PCIe error", recovery_action="reboot")
    # A port keeps its counters when the card below it is reset or replaced.
    elif function.upstream_ports and _has_errors(host, f"{function.directory}/../aer_dev_fatal"):
        message = f"its port {function.upstream_ports[0]} has reported a fatal PCIe error"
        yield create_warning("pcie-aer-fatal", message, "inspect")
    # A workload's peer-to-peer access can cause these.
    if _has_errors(host, f"{function.directory}/aer_dev_nonfatal"):
        yield create_warning("pcie-aer-nonfatal", "it has reported an uncorrectable, non-fatal PCIe error")


def _has_errors(host: Host, path: str) -> bool:
    return bool(NONZERO_TOTAL.search(host.read(path) or ""))
