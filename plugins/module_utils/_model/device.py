"""Devices, their faults, and what a container needs to use one."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, TypeVar

from .facts import PARTITION_MODE_DETAIL, DeviceFacts, FaultFacts

T = TypeVar("T")
REPLICA_SEPARATOR = "::"
CUSTOM_VENDOR = "custom"
"""The `vendor` of a device that `accel_custom` defines."""

RecoveryAction = Literal["none", "reset", "reboot", "inspect"]
"""What clears a fault. `inspect` means that no automatic action is known to do so."""


class Fault(NamedTuple):
    code: str
    """A key of FAULT_CODES, or the code of the problem that causes the fault."""
    message: str
    severity: Literal["warning", "error"] = "error"
    """Only an error makes the device unhealthy."""
    recovery_action: RecoveryAction = "inspect"
    time: float | None = None
    """When the fault occurred, in seconds since the epoch. None if its source does not say."""
    error_number: int | None = None
    """The driver's number for the error in the kernel log, such as an Xid."""

    def to_dict(self) -> FaultFacts:
        return {
            "code": self.code,
            "message": self.message,
            "severity": self.severity,
            "recovery_action": self.recovery_action,
            "time": self.time,
        }


class Mount(NamedTuple):
    source: str
    targets: tuple[str, ...]
    """Paths in the container. The first has no version in its name."""


@dataclass
class ContainerEdits:
    """What a container gets with any device of a vendor: control nodes, read-only mounts and environment."""

    device_nodes: dict[str, str] = field(default_factory=dict)
    """Maps a path in the container to a path on the host."""
    mounts: list[Mount] = field(default_factory=list)
    link_directories: dict[str, dict[str, str]] = field(default_factory=dict)
    """Directories of symlinks to the mounts, for names that change with the driver's version."""
    env: dict[str, str] = field(default_factory=dict)


@dataclass
class Device:
    """A physical device, a partition of one, or a card that is present but unusable."""

    id: str
    vendor: str
    resource: str
    model: str | None = None
    memory_mib: int | None = None
    pci: str | None = None
    numa: int | None = None
    driver: str | None = None
    device_nodes: list[str] = field(default_factory=list)
    faults: tuple[Fault, ...] = ()
    """In order of detection. A tuple, so that a copy of the device does not share later faults."""
    parent: str | None = None
    """For a partition, the id of its physical device."""
    hardware_vendor: str | None = None
    """For a custom device, the vendor whose backend discovered it."""
    native_resource: str | None = None
    """The resource name before `resource_names` and `sharing` are applied."""
    replicas: int = 1
    sharing_limits: dict[str, int] | None = None
    """Each replica's `memory_mib` and `thread_percentage`, if the sharing strategy enforces limits."""
    link_group: str | None = None
    """Devices with the same value share an interconnect, such as NVLink, an HCCS ring or an XGMI hive."""
    pci_path: list[str] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)
    """Vendor-specific facts. Generic code reads only `needs_reset` and PARTITION_MODE_DETAIL."""
    node_aliases: dict[str, str] = field(default_factory=dict)
    """Maps a device node to its path in a container, where the two differ."""
    edits_key: str = ""
    """The device's key in `ScanResult.container_edits`."""
    extra_node_paths: dict[str, str] = field(default_factory=dict)
    """Maps additional paths in a container to one of `device_nodes`."""
    serial: str | None = None
    """The serial number of the board, which its chips and partitions share."""

    @property
    def reason(self) -> str | None:
        """The message of the first error. Later ones are often its consequences."""
        return next((fault.message for fault in self.faults if fault.severity == "error"), None)

    @property
    def healthy(self) -> bool:
        return not self.faults or self.reason is None

    @property
    def backend_name(self) -> str:
        """The key of the device's vendor in the registries. CUSTOM_VENDOR if no backend discovered it."""
        return self.hardware_vendor or self.vendor

    @property
    def is_partitioned(self) -> bool:
        """Whether this is a partition, or a physical device in a partitioned mode."""
        return bool(self.parent or self.details.get(PARTITION_MODE_DETAIL))

    @property
    def kubelet_ids(self) -> list[str]:
        if self.replicas == 1:
            return [self.id]
        return [f"{self.id}{REPLICA_SEPARATOR}{index}" for index in range(self.replicas)]

    @property
    def container_nodes(self) -> dict[str, str]:
        """Maps the path of each device node in a container to its path on the host."""
        return {self.node_aliases.get(node, node): node for node in self.device_nodes} | self.extra_node_paths

    def add_fault(self, fault: Fault) -> None:
        if fault not in self.faults:
            self.faults += (fault,)

    def mark_unhealthy(
        self, message: str, code: str = "device-unhealthy", recovery_action: RecoveryAction = "inspect"
    ) -> None:
        self.add_fault(Fault(code, message, recovery_action=recovery_action))

    def with_fault(self, message: str | None, code: str = "device-unhealthy") -> Device:
        """Return a copy of the device, with an additional error unless `message` is None."""
        device = replace(self)
        if message:
            device.mark_unhealthy(message, code)
        return device

    def to_dict(self) -> DeviceFacts:
        """Return the public form, which the facts, `accel-agent status --json` and label rules use."""
        return {
            "id": self.id,
            "vendor": self.vendor,
            "resource": self.resource,
            "model": self.model,
            "memory_mib": self.memory_mib,
            "pci": self.pci,
            "serial": self.serial,
            "numa": self.numa,
            "driver": self.driver,
            "nodes": self.device_nodes,
            "reason": self.reason,
            "parent": self.parent,
            "maker": self.hardware_vendor,
            "native_resource": self.native_resource,
            "replicas": self.replicas,
            "mps": self.sharing_limits,
            "link_group": self.link_group,
            "details": self.details,
            "node_aliases": self.node_aliases,
            "health": "healthy" if self.healthy else "unhealthy",
            "faults": [fault.to_dict() for fault in self.faults],
        }


def get_common_value(values: Iterable[T]) -> T | None:
    """Return the value if all `values` are equal, and None if they differ or there are none."""
    distinct_values = set(values)
    return distinct_values.pop() if len(distinct_values) == 1 else None


def get_min_memory(devices: Iterable[Device]) -> int | None:
    """Return the smallest `memory_mib` of `devices`, or None if that of any device is unknown."""
    return min((device.memory_mib or 0 for device in devices), default=0) or None


def filter_smallest_model(devices: list[Device]) -> list[Device]:
    """Return the `devices` of the model with the least memory, so that labels never overstate a mixed node."""
    smallest = min(devices, key=lambda device: (device.memory_mib or 0, device.model or ""))
    return [device for device in devices if device.model == smallest.model]
