"""The result of status.yml for one Node."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, TypedDict

from .._problems.problem import Problem, ProblemDict

HealthSource = Literal["agent", "resources", "unknown"]
"""What the health is based on: a current report of the agent, only the Node's resources and labels, or nothing."""


class DeviceSummary(TypedDict):
    """The keys of a device's facts that the HTML report shows."""

    vendor: str
    model: str | None
    pci: str | None
    health: str
    reason: str | None


class NodeStatusDict(TypedDict):
    source: HealthSource
    problems: list[ProblemDict]
    devices: list[DeviceSummary]
    healthy_count: int
    total_count: int
    model_counts: dict[str, int]
    drivers: dict[str, str | None]
    allocatable: dict[str, int]


@dataclass
class NodeStatus:
    source: HealthSource
    problems: list[Problem] = field(default_factory=list)
    devices: list[DeviceSummary] = field(default_factory=list)
    """Those that the agent lists. The counts include the others."""
    healthy_count: int = 0
    total_count: int = 0
    model_counts: dict[str, int] = field(default_factory=dict)
    drivers: dict[str, str | None] = field(default_factory=dict)
    allocatable: dict[str, int] = field(default_factory=dict)

    @property
    def error_messages(self) -> list[str]:
        return [problem.message for problem in self.problems if problem.problem_type.severity == "error"]

    def to_dict(self) -> NodeStatusDict:
        return {
            "source": self.source,
            "problems": [problem.to_dict() for problem in self.problems],
            "devices": self.devices,
            "healthy_count": self.healthy_count,
            "total_count": self.total_count,
            "model_counts": self.model_counts,
            "drivers": self.drivers,
            "allocatable": self.allocatable,
        }
