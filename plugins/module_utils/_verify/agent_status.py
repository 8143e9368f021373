"""The status of a Node from the condition and the annotation that its agent publishes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from datetime import datetime

from .._errors import AccelError
from .._kube.client import KubeObject
from .._kube.resources import get_allocatable_counts
from .._node_metadata.health_report import (
    CONDITION_TYPE,
    HEALTH_ANNOTATION,
    MAX_HEARTBEAT_AGE,
    HealthReport,
    ReportedDevice,
    ReportedFault,
    parse_report,
)
from .._problems.problem import CATALOG, Problem
from .node_status import DeviceSummary, NodeStatus

KUBELET_LAG_SECONDS = 30
"""After a change, the Node's Allocatable may differ from the report for this long. The kubelet posts it every 10 s."""
DISABLED_CODE = "device-disabled"
GENERIC_CODES = {"error": "device-unhealthy", "warning": "device-warning"}


def get_stale_reason(condition: KubeObject, now: float) -> str | None:
    """Return why `condition` does not describe the devices at the time `now`, or None if it does."""
    if condition["status"] not in ("True", "False"):
        return _describe_condition(condition)
    if not (heartbeat := condition.get("lastHeartbeatTime")):
        return f"{CONDITION_TYPE} has no lastHeartbeatTime"
    if abs(age := now - _parse_time(heartbeat)) > MAX_HEARTBEAT_AGE:
        return f"the agent's last heartbeat, at {heartbeat}, is {'too old' if age > 0 else 'in the future'}"
    return None


def build_agent_status(node: KubeObject, condition: KubeObject, now: float) -> NodeStatus:
    """Return what the agent last reported on `node`, however long ago."""
    try:
        if not (report := parse_report(node)):
            raise AccelError(f"the Node has no annotation {HEALTH_ANNOTATION}")
    except AccelError as error:
        if condition["status"] == "False":
            return NodeStatus("agent", [Problem("device-unhealthy", _describe_condition(condition))])
        return NodeStatus("unknown", [Problem("health-unknown", str(error))])
    devices, allocatable = list(map(_summarize_device, report["devices"])), get_allocatable_counts(node)
    status = NodeStatus(
        "agent",
        list(_find_reported_problems(report)),
        devices,
        healthy_count=_count_healthy_devices(report),
        total_count=len(devices) + report["omitted_device_count"],
        model_counts=dict(Counter(device["model"] or device["vendor"] for device in devices)),
        drivers={vendor: _convert_to_text(version) for vendor, version in report["drivers"].items()},
        allocatable={resource: allocatable.get(resource, 0) for resource in report["resources"]},
    )
    if len(status.model_counts) == 1:  # the omitted devices have that model too
        status.model_counts = dict.fromkeys(status.model_counts, status.total_count)
    if condition["status"] == "False" and status.healthy_count == status.total_count and not status.error_messages:
        status.problems.append(Problem("device-unhealthy", _describe_condition(condition)))
    if not _has_just_changed(condition, now):
        status.problems += _find_allocatable_problems(report, status.allocatable)
    return status


def _parse_time(timestamp: str) -> float:
    return datetime.fromisoformat(timestamp.replace("Z", "+00:00")).timestamp()


def _has_just_changed(condition: KubeObject, now: float) -> bool:
    transition = condition.get("lastTransitionTime")
    return bool(transition and abs(now - _parse_time(transition)) < KUBELET_LAG_SECONDS)


def _describe_condition(condition: KubeObject) -> str:
    return f"{CONDITION_TYPE} is {condition['status']} ({condition.get('reason')}): {condition.get('message')}"


def _convert_to_text(value: object) -> str | None:
    """The node controls the annotation, so `value` can have any type."""
    return None if value is None else str(value)


def _summarize_device(device: ReportedDevice) -> DeviceSummary:
    errors = (fault["message"] for fault in device["faults"] if fault["severity"] == "error")
    return {
        "vendor": str(device["vendor"]),
        "model": _convert_to_text(device["model"]),
        "pci": _convert_to_text(device["pci"]),
        "health": str(device["health"]),
        "reason": _convert_to_text(next(errors, None)),
    }


def _count_healthy_devices(report: HealthReport) -> int:
    """Count the omitted devices too. Healthy ones are omitted first, and `resources` counts their replicas."""
    if listed_count := sum(device["health"] == "healthy" for device in report["devices"]):
        return listed_count + report["omitted_device_count"]
    replicas = {device["resource"]: device["replicas"] for device in report["devices"]}
    count = sum(counts["healthy"] // replicas.get(name, 1) for name, counts in report["resources"].items())
    return min(count, report["omitted_device_count"])


def _find_reported_problems(report: HealthReport) -> Iterator[Problem]:
    """Yield the node's problems, and one for each device that has faults."""
    duplicate_codes: set[str | None] = set()  # a device's own problem has more details than the node's copy of it
    for device in (device for device in report["devices"] if device["faults"]):
        faults = sorted(device["faults"], key=lambda fault: fault["severity"] != "error")
        codes, message = [fault["code"] for fault in faults], _describe_faults(device, faults)
        duplicate_codes.update(codes, (GENERIC_CODES.get(fault["severity"]) for fault in faults))
        if DISABLED_CODE in codes:  # as in verify.yml, a device that is out of service on purpose is only a warning
            yield _build_problem(DISABLED_CODE, "warning", message)
        else:
            yield _build_problem(codes[0], faults[0]["severity"], message)
    for problem in report["problems"]:
        if problem["code"] not in duplicate_codes and problem["severity"] != "note":
            yield _build_problem(problem["code"], problem["severity"], str(problem["message"]))


def _build_problem(code: str, severity: str, message: str) -> Problem:
    """Keep `code` if the catalog has it with `severity`. A check's code, or a later release's, moves to the message."""
    if code in CATALOG and CATALOG[code].severity == severity:
        return Problem(code, message)
    return Problem(GENERIC_CODES.get(severity, "device-unhealthy"), f"{code}: {message}")


def _describe_faults(device: ReportedDevice, faults: list[ReportedFault]) -> str:
    details = [str(device["pci"] or ""), f"serial {device['serial']}" if device["serial"] else ""]
    name = f"{device['id']} ({', '.join(filter(None, details))})" if any(details) else device["id"]
    descriptions = (
        f"{fault['message']}"
        + ("" if fault["recovery_action"] == "none" else f" (recovery action: {fault['recovery_action']})")
        for fault in faults
    )
    return f"{name}: {'; '.join(descriptions)}"


def _find_allocatable_problems(report: HealthReport, allocatable: dict[str, int]) -> Iterator[Problem]:
    for resource, counts in report["resources"].items():
        if (count := allocatable[resource]) != counts["healthy"]:
            message = f"{count} {resource} are allocatable, and the agent advertises {counts['healthy']}"
            yield Problem("allocatable-mismatch", message)
