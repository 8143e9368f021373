"""Converts a snapshot to the health report, and describes its cards."""

from __future__ import annotations

from typing import NamedTuple

from ...plugins.module_utils._model.device import Device, Fault
from ...plugins.module_utils._node_metadata.health_report import (
    HealthReport,
    ReportedDevice,
    ReportedFault,
    ReportedProblem,
    ResourceCounts,
)
from ..snapshot import DeviceSnapshot

MAX_MESSAGE_BYTES = 300
MAX_FAULT_COUNT = 5
MAX_PROBLEM_COUNT = 8
DEVICE_PROBLEM_CODES = ("device-unhealthy", "device-warning")
"""These problems repeat a device's fault."""


class Card(NamedTuple):
    """The devices at one PCI address, such as a GPU's partitions, with the faults of them all."""

    devices: list[ReportedDevice]
    faults: list[ReportedFault]

    def list_faults(self, severity: str) -> list[ReportedFault]:
        return [fault for fault in self.faults if fault["severity"] == severity]

    def format_name(self) -> str:
        device = self.devices[0]
        name = device["parent"] or device["id"]
        address = None if device["pci"] == name else device["pci"]
        details = [device["model"], address, device["serial"] and f"serial {device['serial']}"]
        return f"{name} ({', '.join(filter(None, details))})" if any(details) else name

    def format_faults(self, severity: str) -> str:
        faults = self.list_faults(severity)
        texts = dict.fromkeys(fault["message"].rstrip(".") for fault in faults)
        # A lost card's message ends with that of its last fault.
        messages = "; ".join(text for text in texts if not any(other.endswith(f": {text}") for other in texts))
        actions = ", ".join(dict.fromkeys(f["recovery_action"] for f in faults if f["recovery_action"] != "none"))
        return f"{self.format_name()}: {messages}." + (f" Recovery action: {actions}." if actions else "")


def build_report(snapshot: DeviceSnapshot) -> HealthReport:
    # The scan also has the cards that are present but unusable, which are never advertised.
    devices_by_id = {device.id: device for device in (*snapshot.scan_result.devices, *snapshot.devices)}
    # A renamed device is withheld for one scan without a problem, which is no reason for an alarm.
    ignored_codes = {"device-held"} - {problem.code for problem in snapshot.problems}
    devices = [_convert_device(device, ignored_codes) for device in devices_by_id.values()]
    devices.sort(key=lambda device: (device["pci"] or "", device["id"]))
    resources: dict[str, ResourceCounts] = {}
    for device in devices:
        counts = resources.setdefault(device["resource"], {"healthy": 0, "total": 0})
        counts["total"] += device["replicas"]
        counts["healthy"] += device["replicas"] * (device["health"] == "healthy")
    omitted_codes = {*DEVICE_PROBLEM_CODES, "node-publish-failed"}
    problems: list[ReportedProblem] = [
        {"code": problem.code, "severity": severity, "message": truncate_text(problem.message, MAX_MESSAGE_BYTES)}
        for severity in ("error", "warning")
        for problem in snapshot.problems
        if problem.problem_type.severity == severity and problem.code not in omitted_codes
    ]
    return {
        "devices": devices,
        "omitted_device_count": 0,
        "resources": resources,
        "drivers": {vendor: driver["version"] for vendor, driver in snapshot.scan_result.drivers.items()},
        "problems": problems[:MAX_PROBLEM_COUNT],
    }


def group_by_card(report: HealthReport) -> dict[str, Card]:
    cards: dict[str, Card] = {}
    for device in report["devices"]:
        card = cards.setdefault(device["pci"] or device["id"], Card([], []))
        card.devices.append(device)
        card.faults.extend(fault for fault in device["faults"] if fault not in card.faults)
    return cards


def truncate_text(text: str, max_bytes: int) -> str:
    """Return `text` on one line, without control characters, in at most `max_bytes` of UTF-8."""
    encoded = "".join(character if character.isprintable() else " " for character in text).encode()
    return encoded.decode() if len(encoded) <= max_bytes else encoded[: max_bytes - 3].decode(errors="ignore") + "..."


def _convert_device(device: Device, ignored_codes: set[str]) -> ReportedDevice:
    faults = sorted((f for f in device.faults if f.code not in ignored_codes), key=lambda f: f.severity != "error")
    return {
        "id": device.id,
        "vendor": device.vendor,
        "resource": device.resource,
        "model": device.model,
        "memory_mib": device.memory_mib,
        "pci": device.pci,
        "serial": device.serial,
        "parent": device.parent,
        "replicas": device.replicas,
        "health": "unhealthy" if faults and faults[0].severity == "error" else "healthy",
        "faults": [_convert_fault(fault) for fault in faults[:MAX_FAULT_COUNT]],
    }


def _convert_fault(fault: Fault) -> ReportedFault:
    return {
        "code": fault.code,
        "message": truncate_text(fault.message, MAX_MESSAGE_BYTES),
        "severity": fault.severity,
        "recovery_action": fault.recovery_action,
        "time": None if fault.time is None else int(fault.time),
        "error_number": fault.error_number,
    }
