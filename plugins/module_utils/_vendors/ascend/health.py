"""The health checks of Ascend NPUs, from the table of `npu-smi info` and the error codes of its faulty chips."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ..._backend.health import create_warning
from ..._backend.scan_context import ScanContext
from ..._model.device import Device, Fault
from .fault_levels import get_level
from .npu_smi import Chip, parse_error_codes
from .paths import EXTRA_TOOL_DIRECTORIES

HEALTHY_VALUE, WARNING_VALUE, ALARM_VALUE = "OK", "Warning", "Alarm"
FAULT_CODES = {ALARM_VALUE: "health-alarm", "Critical": "health-critical"}
MAX_CODE_QUERIES = 8
"""npu-smi reports the error codes of one chip per call."""


def check_devices(context: ScanContext, devices: Sequence[Device], chips_by_id: Mapping[int, Chip]) -> None:
    """Add the faults of `devices`. `chips_by_id` is empty if the table is missing or does not match /dev."""
    queried_chips = [chip for chip in chips_by_id.values() if chip.health in FAULT_CODES][:MAX_CODE_QUERIES]
    for device in devices if chips_by_id else ():
        if not (chip := chips_by_id.get(device.details["physical_id"])):
            device.mark_unhealthy("npu-smi does not list it", "device-unlisted")
        elif chip.health != HEALTHY_VALUE:
            fault = classify_health(chip.health, _query_error_codes(context, chip) if chip in queried_chips else ())
            device.add_fault(fault)
            if fault.severity == "warning" and chip.health != WARNING_VALUE:
                context.report_problem("device-warning", f"ascend {device.id}: {fault.message}")


def classify_health(health: str, error_codes: Sequence[str]) -> Fault:
    """Return the fault of a chip whose `health` is not OK. The most severe of its `error_codes` decides."""
    message = f"npu-smi gives its health as {health}"
    if error_codes:
        message += f", with the error codes {' '.join(error_codes)}"
    levels = set(map(get_level, error_codes))
    if health == WARNING_VALUE or (health == ALARM_VALUE and levels == {"minor"}):
        return create_warning("health-warning", message)
    code = FAULT_CODES.get(health, "health-unreadable")
    if "isolate" in levels or levels <= {"minor"}:
        return Fault(code, message)
    return Fault(code if "reset" in levels else "recovery-required", message, recovery_action="reset")


def _query_error_codes(context: ScanContext, chip: Chip) -> tuple[str, ...]:
    if context.timed_out:
        return ()
    command = ["npu-smi", "info", "-t", "health", "-i", str(chip.npu), "-c", str(chip.chip)]
    error_codes = context.run_query(
        command, parse_error_codes, extra_search_paths=EXTRA_TOOL_DIRECTORIES, is_health_query=True, optional=True
    )
    return error_codes or ()


def report_chip_problems(context: ScanContext, chips: Sequence[Chip], *, has_matching_devices: bool) -> None:
    """Report the warnings of `chips`, and their errors too if there are no devices to mark."""
    for chip in chips:
        message = f"npu-smi gives NPU {chip.npu} chip {chip.chip} the health {chip.health}"
        if chip.health == WARNING_VALUE:
            context.report_problem("device-warning", message)
        elif chip.health != HEALTHY_VALUE and not has_matching_devices:
            context.report_problem("device-unhealthy", message)
