"""A detected problem, and the catalog of problem codes, from which docs/problems.md is generated."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TypedDict

from . import cluster, devices, drivers, nvidia, runtimes
from .problem_type import ProblemType, Severity

CATALOG: dict[str, ProblemType] = {
    **drivers.PROBLEM_TYPES,
    **devices.PROBLEM_TYPES,
    **nvidia.PROBLEM_TYPES,
    **runtimes.PROBLEM_TYPES,
    **cluster.PROBLEM_TYPES,
}


class ProblemDict(TypedDict):
    """A problem as the facts and the agent's status publish it."""

    code: str
    severity: Severity
    message: str
    fix: str


@dataclass(frozen=True)
class Problem:
    code: str
    message: str
    fix: str | None = None
    """Overrides the catalog's fix when the cause is known more exactly."""
    vendor: str | None = field(default=None, compare=False)
    """The vendor in whose scan the problem occurred. Not published."""

    @property
    def problem_type(self) -> ProblemType:
        return CATALOG[self.code]

    def __str__(self) -> str:
        return f"{self.code}: {self.message}. {self.fix or self.problem_type.fix}"

    def to_dict(self) -> ProblemDict:
        return {
            "code": self.code,
            "severity": self.problem_type.severity,
            "message": self.message,
            "fix": self.fix or self.problem_type.fix,
        }
