"""Classifies the Xids and SXids in the kernel log, by NVIDIA's Xid catalog and Fabric Manager guide."""

from __future__ import annotations

import re

from ..._model.device import RecoveryAction
from ..._model.kernel_event import KernelEvent, KernelEventAction
from ..._system import pci

VENDOR = "nvidia"
XID_ACTIONS: dict[RecoveryAction, tuple[int, ...]] = {
    # 159 needs a reset only while UVM is in use, which it is for every CUDA program.
    "reset": (46, 48, 62, 64, 74, 95, 109, 110, 119, 120, 136, 140, 143, *range(144, 151), 155, 156, 158, 159),
    "reboot": (79, 151),
    "inspect": (54, 142),
}
"""No other Xid makes a GPU unhealthy. From driver 565, one that needs a recovery action is followed by Xid 154."""
HARDWARE_XIDS = (46, 48, 62, 64, 79, 95, 110, 119, 120, 136, 140, 143, 155, 156, 158)
"""Defects of the GPU that reports them. A workload or an NVLink peer can cause the others."""
NVLINK_XID, OFF_THE_BUS_XID, NVLINK5_XIDS, RECOVERY_XID = 74, 79, range(144, 151), 154
HARMLESS_NVLINK_BITS = {0: 1 << 0 | 1 << 23 | 1 << 30, 4: 1 << 20 | 1 << 23 | 1 << 26 | 1 << 29}
"""By the index of the register in the line of Xid 74."""
RECOVERY_ACTIONS: dict[str, KernelEventAction] = {
    "None": "recovered",
    "Recover IMEX Domain": "none",
    "Drain P2P": "inspect",
    **dict.fromkeys(("GPU Reset Required", "PF FLR", "Drain and Reset"), "reset"),
    **dict.fromkeys(("Node Reboot Required", "OS Reboot", "Bus Reset", "System Reboot"), "reboot"),
}
MIN_SXID = 10000
"""An NVSwitch's error numbers have five digits, and a GPU's at most three."""
ALWAYS_FATAL_SXIDS = (10003, 12020, 22003, 22011, *range(23001, 23018))

XID_PATTERN = re.compile(r"NVRM: Xid \((?:PCI:)?([0-9a-fA-F:]+)(?:\.\d)?(?: [^)]*)?\): (\d{1,9})\b(.*)")
SXID_PATTERN = re.compile(r"nvidia-nvswitch\d+: SXid \(PCI:([0-9a-fA-F:.]+)\): (\d{1,9})\b(?:, (Fatal|Non-fatal))?")
OFF_THE_BUS_PATTERN = re.compile(
    r"NVRM: (?:The NVIDIA )?GPU (?:at )?([0-9a-fA-F:]+\.\d).*fallen off the bus", re.DOTALL
)
DRIVER_LOADED = re.compile(r"NVRM: loading NVIDIA UNIX ")
# A line can include the name of a process. Each of these patterns is longer than that name's 15 characters.
NVLINK5_NONFATAL = re.compile(r"\bNonfatal\s+XC\d\s+i\d+\s+Link\b")
NVLINK_REGISTERS = re.compile(r"\((0x[0-9a-fA-F]+(?:, *0x[0-9a-fA-F]+){4,})\)\W*$")
RECOVERY_CHANGE = re.compile(r"changed from 0x\w+ \(([^()]*)\) to 0x\w+ \(([^()]*)\)\W*$")


def parse_kernel_message(message: str) -> KernelEvent | None:
    if not message.startswith(("NVRM: ", "nvidia-nvswitch")):
        return None
    if (match := XID_PATTERN.match(message)) and (address := pci.normalize_address(f"{match[1]}.0")):
        xid, details = int(match[2]), match[3]
        if xid == RECOVERY_XID and (change := RECOVERY_CHANGE.search(details)):
            return _parse_recovery_change(address, change[1], change[2])
        return KernelEvent(VENDOR, address, get_recovery_action(xid, details), f"Xid {xid} in the kernel log", xid)
    if (match := SXID_PATTERN.match(message)) and (address := pci.normalize_address(match[1])):
        sxid = int(match[2])
        is_fatal = match[3] == "Fatal" if match[3] else sxid in ALWAYS_FATAL_SXIDS
        action: KernelEventAction = "none" if not is_fatal else "reboot" if sxid in ALWAYS_FATAL_SXIDS else "reset"
        # The line names a port of the switch, not a GPU, and the switch is reset together with all of its GPUs.
        description = f"SXid {sxid} of the NVSwitch at {address} in the kernel log"
        return KernelEvent(VENDOR, address, action, description, sxid, affects_all_cards=True)
    if (match := OFF_THE_BUS_PATTERN.match(message)) and (address := pci.normalize_address(match[1])):
        return KernelEvent(VENDOR, address, "reboot", "it has fallen off the bus", OFF_THE_BUS_XID)
    if DRIVER_LOADED.match(message):
        return KernelEvent(VENDOR, "", "reloaded", "the driver was loaded")
    return None


def get_recovery_action(xid: int, details: str = "") -> RecoveryAction:
    """Classify `xid`. `details` is the rest of the line after the number."""
    if xid in NVLINK5_XIDS and NVLINK5_NONFATAL.search(details):
        return "none"
    if xid == NVLINK_XID and _has_only_harmless_bits(details):
        return "none"
    if xid == RECOVERY_XID:  # in a format that RECOVERY_CHANGE does not match
        return "inspect"
    return next((action for action, xids in XID_ACTIONS.items() if xid in xids), "none")


def _parse_recovery_change(address: str, previous: str, current: str) -> KernelEvent:
    action = RECOVERY_ACTIONS.get(current, "inspect")
    was_reset = action == "recovered" and RECOVERY_ACTIONS.get(previous) in ("reset", "reboot")
    description = f"Xid {RECOVERY_XID} ({current}) in the kernel log"
    return KernelEvent(VENDOR, address, action, description, RECOVERY_XID, only_own_code=not was_reset)


def _has_only_harmless_bits(details: str) -> bool:
    match = NVLINK_REGISTERS.search(details)
    registers = [int(text, 16) for text in match[1].split(",")] if match else []
    other_bits = (value & ~HARMLESS_NVLINK_BITS.get(index, 0) for index, value in enumerate(registers))
    return any(registers) and not any(other_bits)
