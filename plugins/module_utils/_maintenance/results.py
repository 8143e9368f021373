"""The result of each cluster step, which a role reads as `_accel_result`."""

from __future__ import annotations

from typing import Literal

from .._kube.nodes import NodeResult

Queue = Literal["unfinished", "pending", "current"]


class PlanResult(NodeResult, total=False):
    steps: list[str]
    precondition_errors: list[str]
    had_failed: bool
    queue: Queue
    """For an upgrade or a repair. Unfinished nodes are taken first, and a current node is not taken."""
    needs_cordon: bool
    """For an uninstall."""


class ClaimResult(NodeResult, total=False):
    is_resumed: bool
    """Whether an earlier run has cordoned the Node."""


class RenewalResult(NodeResult, total=False):
    is_held: bool


class DrainResult(NodeResult, total=False):
    is_drained: bool
    is_in_progress: bool
    """Whether the node must be restored and verified. An earlier run may have applied all of its changes."""
    reboot_reason: str
    evicted_pods: list[str]


class FinishResult(NodeResult, total=False):
    not_started_reason: str


class StaleResourcesResult(NodeResult, total=False):
    removed_resources: list[str]
