"""The health checks of AMD GPUs, from the RAS files in sysfs."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from ..._backend.health import create_warning
from ..._host import Host
from ..._model.device import Fault, RecoveryAction
from ..._system.pci import PciFunction
from ..._text import parse_key_values

RAS_COUNTER_PATTERN = re.compile(r"(\w+)_err_count|aca_(\w+)")
"""The second form replaces the first from the MI300 on."""
BAD_PAGE_STATES: dict[str, tuple[str, str, RecoveryAction]] = {
    "P": ("page-retirement-pending", "pending retirement", "reset"),
    "F": ("page-retirement-failed", "not retired", "inspect"),
}


def find_ras_errors(host: Host, function: PciFunction) -> Iterator[Fault]:
    """Yield an error for each block with uncorrectable errors. The driver keeps its counters across a GPU reset."""
    directory = f"{function.directory}/ras"
    for match in filter(None, map(RAS_COUNTER_PATTERN.fullmatch, host.list_directory(directory))):
        block = match[1] or match[2]
        error_count = parse_key_values(host.read(f"{directory}/{match[0]}")).get("ue", "0")
        if error_count != "0":
            code, name = ("ecc-uncorrectable", "memory") if block == "umc" else ("ras-uncorrectable", block)
            yield Fault(code, f"uncorrectable {name} errors: {error_count}", recovery_action="reboot")


def find_bad_pages(host: Host, function: PciFunction) -> Iterator[Fault]:
    """Yield a warning for each state of the bad pages that are not retired."""
    lines = (host.read(f"{function.directory}/ras/gpu_vram_bad_pages") or "").splitlines()
    page_counts = Counter(line[-1:] for line in lines)
    for flag, (code, state, recovery_action) in BAD_PAGE_STATES.items():
        if page_counts[flag]:
            yield create_warning(code, f"bad memory pages {state}: {page_counts[flag]}", recovery_action)
