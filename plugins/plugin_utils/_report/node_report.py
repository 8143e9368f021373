"""The state of one Node, built from what the API server has about it."""

from collections import Counter
from collections.abc import Container
from dataclasses import dataclass
from typing import Self

from ...module_utils._verify.node_status import NodeStatusDict
from ...module_utils._verify.stages import sort_problems
from .host_report import HostReport, HostState

MAX_NAMED_NODES = 5


@dataclass(kw_only=True)
class NodeReport(HostReport):
    status: NodeStatusDict

    @classmethod
    def from_status(cls, name: str, status: NodeStatusDict, accepted_codes: Container[str] = ()) -> Self:
        return cls(
            name,
            sort_problems(status["problems"], accepted_codes),
            {"devices": status["devices"]},
            {"name": name, "allocatable": status["allocatable"]},
            status=status,
        )

    @property
    def state(self) -> HostState:
        if self.status["source"] == "unknown":
            return "unknown"
        if self.cause:
            return "broken" if self.errors else "warning"
        if not self.device_count:
            return "skipped"
        return "healthy" if self.status["source"] == "agent" else "unverified"

    @property
    def healthy_device_count(self) -> int:
        return self.status["healthy_count"]

    @property
    def device_count(self) -> int:
        return self.status["total_count"]

    @property
    def unlisted_device_counts(self) -> dict[str, int]:
        if self.status["source"] == "unknown":
            return {"unknown": self.device_count}
        healthy_count = self.healthy_device_count - super().healthy_device_count
        return {
            "healthy" if self.status["source"] == "agent" else "unknown": healthy_count,
            "unhealthy": self.device_count - len(self.devices) - healthy_count,
        }

    @property
    def model_counts(self) -> Counter[str]:
        return Counter(self.status["model_counts"])

    @property
    def driver_versions(self) -> dict[str, str | None]:
        return self.status["drivers"]


def describe_failure(reports: list[HostReport]) -> str:
    """Return the message with which status.yml fails, or an empty string if none of `reports` has an error."""
    names = [report.host for report in reports if report.errors]
    if not names:
        return ""
    suffix = f" and {len(names) - MAX_NAMED_NODES} more" if len(names) > MAX_NAMED_NODES else ""
    return f"Faulty or unknown Nodes: {', '.join(names[:MAX_NAMED_NODES])}{suffix}. The table above gives the causes."
