"""The Node condition and annotation in which the agent publishes the health of its devices."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any, TypedDict, cast

from .._files import DamagedFileError, VersionedJson

CONDITION_TYPE = "AcceleratorsHealthy"
HEARTBEAT_INTERVAL = 300
"""The minimum number of seconds between two writes of an unchanged condition."""
MAX_HEARTBEAT_AGE = 3 * HEARTBEAT_INTERVAL
HEALTH_ANNOTATION = "accel.node/health"
HEALTH_FORMAT = VersionedJson(f"the annotation {HEALTH_ANNOTATION}", version=1)
MAX_ANNOTATION_BYTES = 16384


class ReportedFault(TypedDict):
    code: str
    message: str
    severity: str
    recovery_action: str
    time: float | None
    error_number: int | None


class ReportedDevice(TypedDict):
    id: str
    vendor: str
    resource: str
    model: str | None
    memory_mib: int | None
    pci: str | None
    serial: str | None
    parent: str | None
    replicas: int
    health: str
    faults: list[ReportedFault]


class ResourceCounts(TypedDict):
    healthy: int
    total: int


class ReportedProblem(TypedDict):
    code: str
    severity: str
    message: str


class HealthReport(TypedDict):
    devices: list[ReportedDevice]
    omitted_device_count: int
    resources: dict[str, ResourceCounts]
    """Replicas by resource name, including those of omitted devices."""
    drivers: dict[str, str | None]
    problems: list[ReportedProblem]


FAULT_DEFAULTS: dict[str, Any] = {"time": None, "error_number": None}
DEVICE_DEFAULTS: dict[str, Any] = {
    **dict.fromkeys(("model", "memory_mib", "pci", "serial", "parent")),
    "replicas": 1,
    "health": "healthy",
    "faults": [],
}
"""The annotation omits a key that has its default value."""


def find_condition(node: Mapping[str, Any]) -> dict[str, Any] | None:
    conditions = node.get("status", {}).get("conditions") or []
    return next((condition for condition in conditions if condition["type"] == CONDITION_TYPE), None)


def get_annotations(node: Mapping[str, Any]) -> dict[str, str]:
    return node["metadata"].get("annotations") or {}


def build_removal_patch(node: Mapping[str, Any]) -> dict[str, Any]:
    """Return the merge patch for the status subresource that removes the report. It needs the resourceVersion."""
    if not find_condition(node) and HEALTH_ANNOTATION not in get_annotations(node):
        return {}
    conditions = [entry for entry in node["status"].get("conditions") or [] if entry["type"] != CONDITION_TYPE]
    return {"metadata": {"annotations": {HEALTH_ANNOTATION: None}}, "status": {"conditions": conditions}}


def parse_report(node: Mapping[str, Any]) -> HealthReport | None:
    """Return the report on `node`, or None if it has none. Raise DamagedFileError or NewerFormatError."""
    if (text := get_annotations(node).get(HEALTH_ANNOTATION)) is None:
        return None
    stored = HEALTH_FORMAT.loads(text)
    try:
        return {
            "devices": [_parse_device(device) for device in stored["devices"]],
            "omitted_device_count": int(stored["omitted_device_count"]),
            "resources": {
                name: {"healthy": int(counts["healthy"]), "total": int(counts["total"])}
                for name, counts in stored["resources"].items()
            },
            "drivers": dict(stored["drivers"]),
            "problems": [
                {"code": problem["code"], "severity": problem["severity"], "message": problem["message"]}
                for problem in stored["problems"]
            ],
        }
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise DamagedFileError(f"{HEALTH_FORMAT.path} is damaged ({error!r}). A running agent rewrites it.") from error


def serialize_report(report: HealthReport) -> str:
    """Return the annotation. Beyond MAX_ANNOTATION_BYTES it omits devices, first those without faults."""
    content = {"version": HEALTH_FORMAT.version, **report, "devices": []}
    entries = [_serialize_device(device) for device in report["devices"]]
    remaining_bytes = MAX_ANNOTATION_BYTES - len(_encode_json({**content, "omitted_device_count": len(entries)}))
    kept_indexes = []
    for index in sorted(range(len(entries)), key=lambda i: ("health" not in entries[i], "faults" not in entries[i])):
        remaining_bytes -= len(_encode_json(entries[index])) + 1
        if remaining_bytes < 0:
            break
        kept_indexes.append(index)
    devices = [entries[index] for index in sorted(kept_indexes)]
    return _encode_json({**content, "devices": devices, "omitted_device_count": len(entries) - len(devices)})


def _parse_device(stored: Mapping[str, Any]) -> ReportedDevice:
    faults = [_apply_defaults(fault, FAULT_DEFAULTS, ReportedFault) for fault in stored.get("faults", ())]
    return cast("ReportedDevice", {**_apply_defaults(stored, DEVICE_DEFAULTS, ReportedDevice), "faults": faults})


def _apply_defaults(stored: Mapping[str, Any], defaults: Mapping[str, Any], schema: type) -> dict[str, Any]:
    """Return the keys of the TypedDict `schema`. Raise KeyError for one that is in neither mapping."""
    return {key: stored[key] if key in stored else defaults[key] for key in schema.__annotations__}


def _serialize_device(device: ReportedDevice) -> dict[str, Any]:
    faults = [_omit_defaults(fault, FAULT_DEFAULTS) for fault in device["faults"]]
    return _omit_defaults({**device, "faults": faults}, DEVICE_DEFAULTS)


def _omit_defaults(values: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if key not in defaults or value != defaults[key]}


def _encode_json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), sort_keys=True)
