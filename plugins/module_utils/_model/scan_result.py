"""The result of a scan, from which resources, container edits, labels and problems are derived."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

from .._labels import Labels
from .._problems.problem import Problem
from .device import ContainerEdits, Device
from .facts import DriverFacts, ScanFacts


@dataclass
class ScanResult:
    devices: list[Device] = field(default_factory=list)
    """The schedulable devices, and the cards that are present but unusable."""
    physical_devices: list[Device] = field(default_factory=list)
    """The devices that have a driver, whether or not they are partitioned."""
    lost_devices: list[Device] = field(default_factory=list)
    """The devices of the recorded cards that have left the PCI bus."""
    drivers: dict[str, DriverFacts] = field(default_factory=dict)
    labels: Labels = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    container_edits: dict[str, ContainerEdits] = field(default_factory=dict)
    """By `Device.edits_key`."""
    card_counts: dict[str, int] = field(default_factory=dict)
    """Physical cards by vendor. Custom devices of no known vendor are counted by resource name."""
    passthrough_counts: dict[str, int] = field(default_factory=dict)
    """By vendor, the cards that are passed through to virtual machines."""

    @property
    def resources(self) -> dict[str, int]:
        """The number of healthy replicas, by resource name."""
        counts = Counter[str]()
        for device in self.devices:
            counts[device.resource] += device.replicas * device.healthy
        return dict(sorted(counts.items()))

    @property
    def is_complete(self) -> bool:
        return not any(problem.problem_type.makes_scan_incomplete for problem in self.problems)

    def merge_result(self, other: ScanResult) -> None:
        self.devices += other.devices
        self.physical_devices += other.physical_devices
        self.problems += other.problems
        self.drivers.update(other.drivers)
        self.labels.update(other.labels)
        self.container_edits.update(other.container_edits)
        self.card_counts.update(other.card_counts)
        self.passthrough_counts.update(other.passthrough_counts)

    def to_dict(self) -> ScanFacts:
        return {
            "devices": [device.to_dict() for device in self.devices],
            "lost_devices": [device.to_dict() for device in self.lost_devices],
            "drivers": self.drivers,
            "resources": self.resources,
            "labels": dict(sorted(self.labels.items())),
            "problems": [problem.to_dict() for problem in self.problems],
            "complete": self.is_complete,
        }
