"""The types of `ansible_facts.accel`. Every key is public; the module `device_scan` documents them."""

from __future__ import annotations

from typing import Any, Literal, TypedDict

from .._labels import Labels
from .._problems.problem import ProblemDict

KubeletPresence = Literal["running", "stopped", "absent"]
PARTITION_MODE_DETAIL = "mig"
"""The key in a device's `details` that is true if the device is in a partitioned mode."""


class FaultFacts(TypedDict):
    code: str
    message: str
    severity: Literal["warning", "error"]
    recovery_action: Literal["none", "reset", "reboot", "inspect"]
    time: float | None


class DeviceFacts(TypedDict):
    id: str
    vendor: str
    resource: str
    model: str | None
    memory_mib: int | None
    pci: str | None
    serial: str | None
    numa: int | None
    driver: str | None
    nodes: list[str]
    reason: str | None
    parent: str | None
    maker: str | None
    native_resource: str | None
    replicas: int
    mps: dict[str, int] | None  # vendor-name: a public fact
    link_group: str | None
    details: dict[str, Any]
    node_aliases: dict[str, str]
    health: Literal["healthy", "unhealthy"]
    faults: list[FaultFacts]


class DriverFacts(TypedDict):
    """The keys that every vendor has. A backend adds its own through `ScanContext.driver_details`."""

    version: str | None
    loaded: bool
    ready: bool
    pci_ids: list[str]
    held_by: list[str]


class ScanFacts(TypedDict):
    devices: list[DeviceFacts]
    lost_devices: list[DeviceFacts]
    drivers: dict[str, DriverFacts]
    resources: dict[str, int]
    labels: Labels
    problems: list[ProblemDict]
    complete: bool


class HostIdentityFacts(TypedDict):
    hostname: str | None
    machine_id: str | None
    boot_id: str | None
    kubelet: KubeletPresence


class DistributionFacts(TypedDict):
    id: str
    name: str
    version: str
    family: str


class OtherPluginsFacts(TypedDict):
    """Both are None if the user may not read the kubelet's plugin directory."""

    sockets: list[str] | None
    resources: list[str] | None


class CdiFacts(TypedDict):
    current: bool
    links_at_boot: bool


class AgentFacts(TypedDict):
    program: str | None
    settled: str | None
    stale: bool
    feature_file: bool


class CommonFacts(ScanFacts):
    """The facts that `device_scan` and the verification of a host both collect."""

    host: HostIdentityFacts
    other_plugins: OtherPluginsFacts
    missing_driver_packages: list[str]
    cdi: CdiFacts
    settings: dict[str, Any]
    device_node: bool


class AccelFacts(CommonFacts):
    stack: dict[str, Any]
    mig_layout_stored: bool
    distribution: DistributionFacts
    agent: AgentFacts


def is_partitioned(device: DeviceFacts) -> bool:
    """Return whether `device` is a partition, or a physical device in a partitioned mode."""
    return bool(device["parent"] or device["details"].get(PARTITION_MODE_DETAIL))
