"""Reads and writes node.json, the record of the Node on which the agent has published."""

from __future__ import annotations

import logging
from typing import Any, NamedTuple

from ...plugins.module_utils._agent.files import NODE_RECORD, NodeConfig
from ...plugins.module_utils._errors import AccelError
from ...plugins.module_utils._host import Host

log = logging.getLogger(__name__)


class NodeRecord(NamedTuple):
    config: NodeConfig
    """With it the agent can remove its condition after accel_agent_kubeconfig has become `none`."""
    uid: str | None = None
    label_template: str | None = None
    """The annotation that the Node with `uid` had last. A Node with another uid has registered again."""

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> NodeRecord:
        return cls(NodeConfig.from_dict(stored["node"]), stored["uid"], stored["label_template"])

    def to_dict(self) -> dict[str, Any]:
        return {"node": self.config.to_dict(), "uid": self.uid, "label_template": self.label_template}


def read_record(host: Host) -> NodeRecord | None:
    try:
        return NodeRecord.from_dict(stored) if (stored := NODE_RECORD.read(host)) else None
    except (AccelError, OSError, LookupError, TypeError) as error:
        log.warning("%s is ignored: %s", NODE_RECORD.path, error)
        return None


def write_record(host: Host, record: NodeRecord) -> None:
    """Replace a damaged file, but raise NewerFormatError for that of a later release."""
    NODE_RECORD.plan_change(host, record.to_dict()).apply(host)
