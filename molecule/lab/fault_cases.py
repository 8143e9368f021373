"""Each fault that `lab-hardware card` injects, with the fault that the collection must report for it."""

from __future__ import annotations

from typing import NamedTuple


class FaultCase(NamedTuple):
    code: str
    severity: str
    recovery_action: str
    injected_name: str | None = None
    """The argument of `lab-hardware card`, if it is not `code`."""

    @property
    def argument(self) -> str:
        return self.injected_name or self.code


COMMON_CASES = (
    FaultCase("pcie-aer-fatal", "error", "reboot"),
    FaultCase("pcie-link-width", "warning", "inspect"),
    FaultCase("pcie-aer-nonfatal", "warning", "none"),
    FaultCase("device-node-missing", "error", "inspect", "node-missing"),
)
VENDOR_CASES = {
    "nvidia": (
        FaultCase("ecc-uncorrectable", "error", "reset"),
        FaultCase("row-remap-failed", "error", "inspect"),
        FaultCase("nvlink-down", "warning", "inspect"),
        FaultCase("thermal-slowdown", "warning", "inspect"),
        FaultCase("power-brake", "warning", "inspect"),
        FaultCase("fabric-unhealthy", "error", "inspect"),
        FaultCase("recovery-required", "error", "reset"),
        FaultCase("fabric-not-ready", "error", "inspect"),
        FaultCase("ecc-contained", "warning", "none"),
        FaultCase("ecc-threshold", "warning", "inspect"),
        FaultCase("row-remap-pending", "warning", "reset"),
        FaultCase("page-retirement-pending", "warning", "reset"),
        FaultCase("fabric-degraded", "warning", "inspect"),
    ),
    "ascend": (
        FaultCase("health-alarm", "error", "reset"),
        FaultCase("health-critical", "error", "inspect"),
        FaultCase("health-unreadable", "error", "inspect"),
        FaultCase("health-warning", "warning", "none"),
    ),
    "amd": (
        FaultCase("ecc-uncorrectable", "error", "reboot"),
        FaultCase("page-retirement-pending", "warning", "reset"),
        FaultCase("ras-uncorrectable", "error", "reboot"),
        FaultCase("page-retirement-failed", "warning", "inspect"),
    ),
    "enflame": (
        FaultCase("health-failed", "error", "inspect"),
        FaultCase("replacement-advised", "warning", "inspect"),
        FaultCase("ecc-uncorrectable", "warning", "inspect"),
        FaultCase("power-cable", "warning", "inspect"),
    ),
    "cambricon": (
        FaultCase("health-failed", "error", "inspect"),
        FaultCase("row-remap-pending", "warning", "reset"),
        FaultCase("row-remap-failed", "error", "inspect"),
        FaultCase("driver-not-running", "error", "inspect"),
        FaultCase("page-retirement-pending", "warning", "reset"),
        FaultCase("page-retirement-failed", "error", "inspect"),
        FaultCase("compute-prohibited", "error", "inspect"),
    ),
    "intel": (FaultCase("firmware-failed", "error", "inspect"), FaultCase("thermal-slowdown", "warning", "inspect")),
    "gaudi": (FaultCase("recovery-required", "error", "reset"), FaultCase("device-resetting", "warning", "none")),
}
