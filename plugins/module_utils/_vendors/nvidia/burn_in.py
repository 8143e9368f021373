"""NVIDIA's burn-in: CUDA tests that need only the driver, and DCGM's diagnostics."""

from __future__ import annotations

from collections import Counter
from xml.etree import ElementTree as ET

from ..._backend.burn_in import BurnInBackend, BurnInContext, Card
from ..._host import Host, ToolMissingError, ToolTimeoutError
from ..._system.pci import normalize_address
from . import dcgm
from .cuda.suite import run_suite
from .gpu_users import IGNORED_PROCESSES
from .paths import EXTRA_TOOL_DIRECTORIES
from .smi_client import REPORT_COMMAND

REPORT_TIMEOUT = 60
COUNTER_PATHS = {
    "correctable ECC errors": ("ecc_errors/volatile/dram_correctable", "ecc_errors/volatile/sram_correctable"),
    "uncorrectable ECC errors": tuple(
        f"ecc_errors/volatile/{name}"
        for name in (
            "dram_uncorrectable",
            "sram_uncorrectable",
            "sram_uncorrectable_parity",
            "sram_uncorrectable_secded",
        )
    ),
    "single-bit ECC errors": ("ecc_errors/volatile/single_bit/total",),
    "uncorrectable double-bit ECC errors": ("ecc_errors/volatile/double_bit/total",),
    "PCIe replays": ("pci/replay_counter",),
}


class NvidiaBurnIn(BurnInBackend):
    monitor_processes = (*IGNORED_PROCESSES, "nv-hostengine", "dcgm-exporter", "nvidia-cuda-mps")

    def run_load_tests(self, context: BurnInContext, cards: list[Card]) -> None:
        run_suite(context, cards)

    def run_vendor_tool(self, context: BurnInContext, cards: list[Card]) -> None:
        dcgm.run_diagnostics(context, cards)

    def read_error_counters(self, host: Host, cards: list[Card]) -> dict[str, Counter[str]]:
        try:
            return parse_error_counters(host.run(REPORT_COMMAND, REPORT_TIMEOUT, EXTRA_TOOL_DIRECTORIES).stdout)
        except (ToolMissingError, ToolTimeoutError, ET.ParseError):
            return {}


def parse_error_counters(text: str) -> dict[str, Counter[str]]:
    """Return the counters in `nvidia-smi -q -x` by PCI address, without those that a GPU does not support."""
    counters: dict[str, Counter[str]] = {}
    for gpu in ET.fromstring(text.strip()).findall("gpu"):
        gpu_counters = counters.setdefault(normalize_address(gpu.get("id", "")) or "", Counter())
        for name, paths in COUNTER_PATHS.items():
            for value in filter(str.isdecimal, (gpu.findtext(path, "") for path in paths)):
                gpu_counters[name] += int(value)
    return counters


BACKEND = NvidiaBurnIn()
