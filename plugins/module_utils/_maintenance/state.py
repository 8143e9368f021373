"""The maintenance state that a Node stores: its step, and the run that holds its lease."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from .._errors import AccelError
from .._files import VersionedJson
from .._kube.client import KubeObject
from .._kube.node_edit import get_annotation, get_label
from .._kube.nodes import get_name

UPGRADE_KEY = "accel.node/upgrade"
"""The key of both the label and the annotation. A Node with the label counts against the limit."""
CLAIMED, FAILED = "claimed", "failed"
Step = Literal["drain", "change", "reload", "verify"]


class OperationNames(NamedTuple):
    noun: str
    playbook: str
    """The playbook that finishes the operation after a failure."""


OPERATIONS = {
    "upgrade": OperationNames("upgrade", "upgrade.yml"),
    "uninstall": OperationNames("uninstall", "uninstall.yml"),
    "repair": OperationNames("repair", "repair.yml"),
}
REBOOT_OPERATION = OperationNames("reboot", "upgrade.yml")


@dataclass(frozen=True)
class UpgradeState:
    state: str | None = None
    """The label's value: CLAIMED, a step or FAILED. The other fields are in the annotation."""
    step: Step | None = None
    """The last step that began. None until the Node is cordoned."""
    reason: str | None = None
    """Why the step failed."""
    run_id: str | None = None
    limit: int | None = None
    lease: float = 0
    """The lease expires once the annotation has not changed for this many seconds."""
    renewal_count: int = 0
    reboot_reason: str | None = None
    """Why a reboot is required. It applies while the Node still has `boot_id`."""
    boot_id: str | None = None
    operation: str = "upgrade"
    """The operation that last claimed the Node."""

    @classmethod
    def from_node(cls, node: KubeObject) -> UpgradeState:
        stored_format = VersionedJson(f"the annotation {UPGRADE_KEY} of Node {get_name(node)}", version=1)
        return cls.from_dict(stored_format.loads(get_annotation(node, UPGRADE_KEY)), get_label(node, UPGRADE_KEY))

    @classmethod
    def from_dict(cls, annotation: Mapping[str, Any], label: str | None) -> UpgradeState:
        return cls(
            state=label,
            step=annotation.get("step"),
            reason=annotation.get("reason"),
            run_id=annotation.get("run"),
            limit=annotation.get("limit"),
            lease=annotation.get("lease", 0),
            renewal_count=annotation.get("beat", 0),
            reboot_reason=annotation.get("reboot"),
            boot_id=annotation.get("boot_id"),
            operation=annotation.get("operation", "upgrade"),
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the annotation's content. Runs of different releases share it, so its keys must not change."""
        return {
            "step": self.step,
            "reason": self.reason,
            "run": self.run_id,
            "limit": self.limit,
            "lease": self.lease,
            "beat": self.renewal_count,
            "reboot": self.reboot_reason,
            "boot_id": self.boot_id,
            "operation": self.operation,
        }

    @property
    def is_in_progress(self) -> bool:
        """Whether the Node keeps its slot after its lease expires. A claim alone can be withdrawn or revoked."""
        return self.state not in (None, CLAIMED) and self.step is not None

    @property
    def has_failed(self) -> bool:
        return self.state == FAILED

    @property
    def has_lease(self) -> bool:
        return self.state not in (None, FAILED)

    def can_be_finished_by(self, operation: str) -> bool:
        """A repair and an upgrade lack each other's steps, so neither may uncordon a Node that the other began."""
        return not self.step or operation == "uninstall" or (self.operation == "repair") == (operation == "repair")

    def get_reboot_reason(self, boot_id: str) -> str | None:
        """Return the recorded reason, unless `boot_id` shows that the node has rebooted since."""
        return self.reboot_reason if self.boot_id == boot_id else None

    def build_patch(self, **changes: Any) -> KubeObject:
        """Build the merge patch that stores this state with the field values in `changes`, and renews the lease."""
        updated = replace(self, renewal_count=self.renewal_count + 1, **changes)
        annotation = VersionedJson(UPGRADE_KEY, version=1).dumps(updated.to_dict(), compact=True)
        annotations = {UPGRADE_KEY: annotation if updated.state or updated.step else None}
        return {"metadata": {"labels": {UPGRADE_KEY: updated.state}, "annotations": annotations}}


def get_operation_names(operation: str) -> OperationNames:
    """Look up `operation`. Any other value is the name of a role for which site.yml reboots the node."""
    return OPERATIONS.get(operation, REBOOT_OPERATION)


def describe_other_operation(name: str, state: UpgradeState) -> str:
    noun, playbook = get_operation_names(state.operation)
    return (
        f"The {noun} of Node {name} has reached the step {state.step}. "
        f"Wait for that run; if it failed or was killed, finish it with {playbook}."
    )


def reject_if_upgrading(node: KubeObject) -> None:
    """Raise AccelError if `node` is between its drain and its uncordon. A failed Node passes: it may need repair."""
    state = UpgradeState.from_node(node)
    if state.is_in_progress and not state.has_failed:
        verb = "repaired" if state.operation == "repair" else "upgraded"
        raise AccelError(
            f"Node {get_name(node)} is being {verb}, at the step {state.state}. "
            f"Wait for that run; if it was killed, finish it with {get_operation_names(state.operation).playbook}."
        )
