"""The request of each cluster step. The roles build them as dicts, and each `from_dict` parses one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .._kube.nodes import NodeRequest, TimedNodeRequest
from .._name_list import split_names
from .._problems.problem import ProblemDict
from .permissions import Permissions
from .release_plan import ReleasePlan
from .upgrade_plan import PendingChange

RequestDict = Mapping[str, Any]


@dataclass(frozen=True)
class ClaimRequest(NodeRequest):
    limit: int
    lease: float
    had_failed: bool
    """Whether the Node had failed before this run began, in which case this run retries it."""
    operation: str

    @classmethod
    def from_dict(cls, entry: RequestDict) -> ClaimRequest:
        return cls(entry["node"], None, entry["limit"], entry["lease"], entry["had_failed"], entry["operation"])


@dataclass(frozen=True)
class Verification:
    """The inputs of the verification that ends the maintenance."""

    problems: Sequence[ProblemDict]
    accepted_codes: frozenset[str]
    configures_runtime: bool
    allows_device_variable: bool

    @classmethod
    def from_dict(cls, entry: RequestDict) -> Verification:
        codes = {code.lower() for code in split_names(entry["accept"])}
        return cls(
            problems=entry["problems"],
            accepted_codes=frozenset(codes | {"node-not-ready"} if entry["accept_not_ready"] else codes),
            configures_runtime=entry["configures_runtime"],
            allows_device_variable=entry["allow_device_variable"],
        )


@dataclass(frozen=True)
class ChangeRequest(TimedNodeRequest):
    """For planning a node's changes, and for draining it."""

    changes: Sequence[PendingChange]
    boot_id: str
    resources: Sequence[str]
    permissions: Permissions
    release_plan: ReleasePlan
    verification: Verification | None
    operation: str
    max_faulty_percent: int | None
    """For a repair: the share of faulty nodes in the cluster above which none begins."""

    @classmethod
    def from_dict(cls, entry: RequestDict) -> ChangeRequest:
        return cls(
            entry["node"],
            None,
            timeout=float(entry["timeout"]),
            changes=[PendingChange.from_dict(change) for change in entry["changes"]],
            boot_id=entry["boot_id"],
            resources=entry["resources"],
            permissions=Permissions.from_dict(entry["allow"]),
            release_plan=ReleasePlan.from_dict(entry.get("release_plan", {})),
            verification=Verification.from_dict(entry["verification"]) if entry.get("verification") else None,
            operation=entry["operation"],
            max_faulty_percent=entry.get("max_faulty_percent"),
        )


@dataclass(frozen=True)
class ReloadRequest(NodeRequest):
    boot_id: str
    reboot_reason: str | None

    @classmethod
    def from_dict(cls, entry: RequestDict) -> ReloadRequest:
        return cls(entry["node"], None, boot_id=entry["boot_id"], reboot_reason=entry["reboot_reason"] or None)


@dataclass(frozen=True)
class FinishRequest(NodeRequest):
    operation: str
    failure: str
    """Empty if the maintenance succeeded."""
    renewal_errors: Sequence[str]
    """The lines that the lease renewal process logged."""

    @classmethod
    def from_dict(cls, entry: RequestDict) -> FinishRequest:
        renewal_errors = [line for log in entry.get("renewal_logs", []) for line in (log or "").splitlines()]
        return cls(entry["node"], None, entry["operation"], entry["failure"], renewal_errors)


@dataclass(frozen=True)
class UninstallRequest(TimedNodeRequest):
    permissions: Permissions
    release_plan: ReleasePlan

    @classmethod
    def from_dict(cls, entry: RequestDict) -> UninstallRequest:
        return cls(
            entry["node"],
            None,
            timeout=float(entry["timeout"]),
            permissions=Permissions.from_dict(entry["allow"]),
            release_plan=ReleasePlan.from_dict(entry["release_plan"]),
        )


@dataclass(frozen=True)
class RemovalRequest(TimedNodeRequest):
    removed_resources: Sequence[str]
    """The extended resources whose device plugin the uninstall removes."""

    @classmethod
    def from_dict(cls, entry: RequestDict) -> RemovalRequest:
        return cls(entry["node"], None, timeout=float(entry["timeout"]), removed_resources=entry["removed_resources"])


@dataclass(frozen=True)
class StaleResourcesRequest(TimedNodeRequest):
    resources: Sequence[str]
    """Only resources in the domains of these are removed."""
    removed_resources: Sequence[str]
    served_resources: frozenset[str]
    """With the next two fields, the KubeletResources of node_cleanup.py."""
    retained_resources: frozenset[str]
    expired_resources: frozenset[str]

    @classmethod
    def from_dict(cls, entry: RequestDict) -> StaleResourcesRequest:
        return cls(
            entry["node"],
            None,
            timeout=float(entry["timeout"]),
            resources=entry["resources"],
            removed_resources=entry["removed_resources"],
            served_resources=frozenset(entry["kubelet"]["served"]),
            retained_resources=frozenset(entry["kubelet"]["retained"]),
            expired_resources=frozenset(entry["kubelet"]["expired"]),
        )
