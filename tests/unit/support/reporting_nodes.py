"""Builds Nodes on which an agent has published its report."""

import time

from ansible_collections.accel.k8s.plugins.module_utils._node_metadata.health_report import (
    CONDITION_TYPE,
    HEALTH_ANNOTATION,
    serialize_report,
)

GPU = "nvidia.com/gpu"


def build_fault(code, severity="error", message="a fault", recovery_action="none"):
    return {"code": code, "severity": severity, "message": message, "recovery_action": recovery_action}


XID_FAULT = build_fault("device-unhealthy", "error", "Xid 79 in the kernel log", "reboot")


def format_time(seconds):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def build_reporting_node(name, *, count=8, faults=(), faulty_count=1, problems=(), driver="580.178.04"):
    """Return a Ready Node with `count` GPUs, of which the first `faulty_count` have `faults`."""
    unhealthy_count = faulty_count * any(fault["severity"] == "error" for fault in faults)
    devices = [
        {
            "id": f"GPU-{index}",
            "vendor": "nvidia",
            "resource": GPU,
            "model": "H100",
            "pci": f"0000:{index:02x}:00.0",
            "serial": f"165{index}",
            "health": "unhealthy" if index < unhealthy_count else "healthy",
            "faults": faults if index < faulty_count else [],
        }
        for index in range(count)
    ]
    report = {
        "devices": devices,
        "resources": {GPU: {"healthy": count - unhealthy_count, "total": count}},
        "drivers": {"nvidia": driver},
        "problems": problems,
    }
    condition = {
        "type": CONDITION_TYPE,
        "status": str(not unhealthy_count),
        "lastHeartbeatTime": format_time(time.time() - 300),
        "lastTransitionTime": format_time(0),
    }
    return {
        "metadata": {"name": name, "labels": {}, "annotations": {HEALTH_ANNOTATION: serialize_report(report)}},
        "spec": {},
        "status": {
            "conditions": [{"type": "Ready", "status": "True"}, condition],
            "capacity": {GPU: str(count)},
            "allocatable": {GPU: str(count - unhealthy_count)},
        },
    }
