"""The metrics of NVIDIA cards and MIG instances, from nvidia-smi's XML report."""

from __future__ import annotations

from collections.abc import Mapping
from xml.etree import ElementTree as ET

from ..._backend.metrics import MetricsBackend, Reading, parse_number
from ..._backend.scan_context import ScanContext
from ..._model.device import Device
from . import smi_parser
from .paths import EXTRA_TOOL_DIRECTORIES
from .smi_client import REPORT_COMMAND
from .xids import MIN_SXID

MEMORY_PATHS = {f"FB_{part.upper()}": f"fb_memory_usage/{part}" for part in ("used", "free", "reserved")}
CARD_PATHS = {
    "GPU_UTIL": "utilization/gpu_util",
    "MEM_COPY_UTIL": "utilization/memory_util",
    "ENC_UTIL": "utilization/encoder_util",
    "DEC_UTIL": "utilization/decoder_util",
    "GPU_TEMP": "temperature/gpu_temp",
    "MEMORY_TEMP": "temperature/memory_temp",
    "SM_CLOCK": "clocks/sm_clock",
    "MEM_CLOCK": "clocks/mem_clock",
    "PCIE_REPLAY_COUNTER": "pci/replay_counter",
    "CORRECTABLE_REMAPPED_ROWS": "remapped_rows/remapped_row_corr",
    "UNCORRECTABLE_REMAPPED_ROWS": "remapped_rows/remapped_row_unc",
}
POWER_PATHS = [
    f"{section}/{name}"
    for section in ("gpu_power_readings", "power_readings")
    for name in ("power_draw", "average_power_draw", "instant_power_draw")
]


class NvidiaMetrics(MetricsBackend):
    def read_metrics(self, context: ScanContext, cards: list[Device], partitions: list[Device]) -> dict[str, Reading]:
        report = context.run_query(REPORT_COMMAND, smi_parser.parse_document, extra_search_paths=EXTRA_TOOL_DIRECTORIES)
        gpus = {} if report is None else smi_parser.get_gpu_elements(report)
        readings: dict[str, Reading] = {}
        for card in (card for card in cards if card.pci in gpus):
            gpu = gpus[card.pci or ""]
            readings[card.id] = _read_card(gpu)
            instances = {element.findtext("gpu_instance_id"): element for element in gpu.iterfind("mig_devices/*")}
            for partition in partitions:
                instance_id = str(partition.details.get("gpu_instance"))
                if partition.parent == card.id and instance_id in instances:
                    readings[partition.id] = _read_paths(instances[instance_id], MEMORY_PATHS)
        return readings

    def get_fault_metrics(self, card: Device) -> dict[str, float]:
        numbers = (fault.error_number for fault in card.faults if fault.severity == "error")
        xid = next((number for number in numbers if number and number < MIN_SXID), None)
        return {"XID_ERRORS": xid} if xid else {}


def _read_card(gpu: ET.Element) -> Reading:
    return {
        **_read_paths(gpu, CARD_PATHS),
        **_read_paths(gpu, MEMORY_PATHS),
        "POWER_USAGE": parse_number(*map(gpu.findtext, POWER_PATHS)),
        "ECC_SBE_VOL_TOTAL": smi_parser.count_ecc_errors(gpu, "correctable", "single_bit"),
        "ECC_DBE_VOL_TOTAL": smi_parser.count_ecc_errors(gpu, "uncorrectable", "double_bit"),
        "ROW_REMAP_FAILURE": {"Yes": 1, "No": 0}.get(gpu.findtext("remapped_rows/remapped_row_failure", "")),
    }


def _read_paths(element: ET.Element, paths: Mapping[str, str]) -> Reading:
    return {name: parse_number(element.findtext(path)) for name, path in paths.items()}


BACKEND = NvidiaMetrics()
