"""The codes of device faults, with their meanings. docs/health.md gives the severities and recovery actions.

A fault is a property of one device. The scan also reports it as a problem: an error as `device-unhealthy`, and a
warning as `device-warning` or a vendor's code. A fault that results from a problem of the whole node, such as
`driver-version-mismatch`, has that problem's code instead of one of these.
"""

from __future__ import annotations

FAULT_CODES = {
    "device-lost": "The card has left the PCI bus, or its driver cannot reach it.",
    "device-uninitialized": "The driver has created no usable device for the card.",
    "device-node-missing": "A device node does not exist.",
    "device-unlisted": "The vendor's tool lists other cards, but not this one.",
    "device-unidentified": "A fact that determines the resource name is unknown, because the vendor's tool has failed.",
    "device-disabled": "An operator has taken the device out of service.",
    "device-locked-out": "The card has failed three times in a week, and stays out of service until it is enabled.",
    "device-resetting": "The driver is resetting the device.",
    "parent-unhealthy": "A card that may hold this partition is unhealthy.",
    "tool-unresponsive": "The vendor's tool has failed for longer than accel_tool_failure_timeout.",
    "kernel-fault": "The kernel log reports a fault of the card.",
    "xid": "The kernel log has an Xid that needs a recovery action.",
    "sxid": "The kernel log has a fatal error of an NVSwitch.",
    "pcie-link-width": "A PCIe link on the card's path has fewer lanes than both of its ends support.",
    "pcie-aer-fatal": "The card or its port has reported a fatal PCIe error.",
    "pcie-aer-nonfatal": "The card or its port has reported an uncorrectable, non-fatal PCIe error.",
    "pcie-disabled": "The card's PCI function is disabled.",
    "ecc-uncorrectable": "The device's memory has uncorrectable errors.",
    "ecc-contained": "The device's memory has uncorrectable errors, for which the driver requires no recovery.",
    "ecc-threshold": "The count of SRAM errors exceeds the vendor's threshold for replacement.",
    "row-remap-pending": "A memory row will be remapped at the next reset.",
    "row-remap-failed": "A memory row could not be remapped.",
    "page-retirement-pending": "A bad memory page is not retired yet.",
    "page-retirement-failed": "A bad memory page could not be retired.",
    "repair-pending": "A memory channel or a processing cluster will be repaired at the next reset.",
    "memory-unrepairable": "The device has memory that cannot be repaired.",
    "ras-uncorrectable": "A hardware block other than the memory has uncorrectable errors.",
    "recovery-required": "The driver requires a reset or a reboot.",
    "recovery-advised": "The driver names a recovery action that does not affect local workloads.",
    "nvlink-down": "An NVLink is inactive, while another GPU of the same model has all of its links.",
    "fabric-unhealthy": "The GPU could not join its NVLink fabric, or has no healthy route in it.",
    "fabric-degraded": "The NVLink fabric is recovering, is misconfigured or has reduced bandwidth.",
    "thermal-slowdown": "The device has reduced its clocks because it is too hot.",
    "power-brake": "The server's power brake signal has reduced the device's clocks.",
    "power-cable": "The device reports a fault of its power cable.",
    "firmware-failed": "The device's firmware has failed.",
    "driver-not-running": "The driver's state for this device is not the running one.",
    "compute-prohibited": "The device's compute mode permits no process.",
    "replacement-advised": "The vendor's tool flags the card for replacement.",
    "health-warning": "The vendor's tool reports a minor fault.",
    "health-alarm": "The vendor's tool reports a major fault.",
    "health-critical": "The vendor's tool reports a critical fault.",
    "health-failed": "The vendor's tool reports the device as unhealthy, without a level.",
    "health-unreadable": "The vendor's tool or driver cannot report the device's health.",
}
HARDWARE_FAILURE_CODES = frozenset(
    {
        "device-lost",
        "ecc-uncorrectable",
        "firmware-failed",
        "health-alarm",
        "health-critical",
        "health-failed",
        "page-retirement-failed",
        "pcie-aer-fatal",
        "ras-uncorrectable",
        "row-remap-failed",
    }
)
"""The errors that are a defect of the card itself, which neither a workload nor another card can cause."""
