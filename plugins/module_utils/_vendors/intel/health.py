"""The health checks of Intel GPUs, from sysfs."""

from __future__ import annotations

from ..._backend.health import create_warning
from ..._host import Host
from ..._model.device import Fault
from ..._system.pci import PciFunction


def find_firmware_fault(host: Host, function: PciFunction) -> Fault | None:
    """Check for the file that xe creates when the firmware fails. `function` may then have no device nodes."""
    if host.exists(f"{function.directory}/survivability_mode"):
        return Fault("firmware-failed", "its firmware has failed, and xe holds it in survivability mode")
    return None


def find_thermal_fault(host: Host, card_directory: str) -> Fault | None:
    """Check i915's throttle reasons for the first tile, below the DRM `card_directory`."""
    if all(host.read(f"{card_directory}/gt/gt0/throttle_reason_{name}") == "1" for name in ("status", "thermal")):
        return create_warning("thermal-slowdown", "its clocks are reduced because it is too hot", "inspect")
    return None
