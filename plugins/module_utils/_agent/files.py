"""The files through which the playbooks and the agent communicate."""

from __future__ import annotations

import hashlib
import time
from collections.abc import Mapping
from typing import Any, NamedTuple, TypedDict, cast

from .._files import DamagedFileError, VersionedJson
from .._host import Host
from .._model.facts import DeviceFacts
from .._paths import AGENT_CONFIG_PATH
from .._problems.problem import ProblemDict
from .._system.unit_files import UNIT_DIRECTORY

PROGRAM = "/usr/local/lib/accel/agent.pyz"
LAUNCHER = "/usr/local/bin/accel-agent"
UNIT_NAME = "accel-agent.service"
UNIT_FILE = f"{UNIT_DIRECTORY}/{UNIT_NAME}"
CONFIG = VersionedJson(AGENT_CONFIG_PATH, version=1)
STATUS = VersionedJson("/run/accel/status.json", version=1)
TOOL_CACHE = VersionedJson("/run/accel/answers.json", version=1)
"""The last valid output of each vendor command in this boot, which survives a restart of the agent."""
NODE_RECORD = VersionedJson("/var/lib/accel/node.json", version=1)
"""Exists once the agent has published on a Node. agent/node/record.py defines its content."""
LEGACY_RUN_MARKER = "/var/lib/accel/agent-has-run"
"""Written by release 0.2.0 only. It is removed with the agent."""
FEATURE_FILE = "/etc/kubernetes/node-feature-discovery/features.d/accel"
SOCKET_PREFIX = "accel-"
MAX_STATUS_AGE = 30
"""Seconds. A running agent rewrites its status every 10."""
DEFAULT_TOOL_FAILURE_TIMEOUT = 600
KUBELET_KUBECONFIG, NO_KUBECONFIG = "kubelet", "none"
"""The values of accel_agent_kubeconfig that are not paths."""


class MetricsConfig(NamedTuple):
    address: str
    port: int
    interval: float

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> MetricsConfig:
        return cls(stored["address"], int(stored["port"]), float(stored["interval"]))

    def to_dict(self) -> dict[str, Any]:
        return {"address": self.address, "port": self.port, "interval": self.interval}


class FeatureFileConfig(NamedTuple):
    """The user's accel_labels and accel_label_rules, when NFD applies the labels."""

    labels: dict[str, Any]
    rules: dict[str, Any]

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> FeatureFileConfig:
        return cls(stored["labels"], stored["rules"])

    def to_dict(self) -> dict[str, Any]:
        return {"labels": self.labels, "rules": self.rules}


class NodeConfig(NamedTuple):
    """The Node on which the agent publishes, and its credential."""

    name: str
    kubeconfig: str
    """KUBELET_KUBECONFIG, or a path."""

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> NodeConfig:
        return cls(str(stored["name"]), str(stored["kubeconfig"]))

    def to_dict(self) -> dict[str, Any]:
        return {"name": self.name, "kubeconfig": self.kubeconfig}


class StoredConfig(NamedTuple):
    """The content of agent.json."""

    settings: dict[str, Any]
    """The options of the scan, as device_scan returns them."""
    health_interval: float
    tool_failure_timeout: float
    feature_file: FeatureFileConfig | None
    metrics: MetricsConfig | None
    node: NodeConfig | None = None

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> StoredConfig:
        """Raise LookupError, TypeError or ValueError if `stored` is malformed."""
        return cls(
            dict(stored["settings"]),
            float(stored["health_interval"]),
            float(stored.get("tool_failure_timeout", DEFAULT_TOOL_FAILURE_TIMEOUT)),
            FeatureFileConfig.from_dict(stored["feature_file"]) if stored["feature_file"] else None,
            MetricsConfig.from_dict(stored["metrics"]) if stored.get("metrics") else None,
            NodeConfig.from_dict(node)
            if (node := stored.get("node")) and node["kubeconfig"] != NO_KUBECONFIG
            else None,
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            # The agent evaluates selections itself, so that they also apply to devices that appear later.
            "settings": {name: value for name, value in self.settings.items() if name != "selected"},
            "health_interval": self.health_interval,
            "tool_failure_timeout": self.tool_failure_timeout,
            "feature_file": self.feature_file.to_dict() if self.feature_file else None,
            "metrics": self.metrics.to_dict() if self.metrics else None,
            **({"node": self.node.to_dict()} if self.node else {}),
        }


class AgentStatus(TypedDict, total=False):
    """The content of status.json. It is empty if there is no status."""

    pid: int
    updated: float
    """On the monotonic clock. Release 0.2.0 does not write it."""
    program: str
    """The digest of the running program."""
    config: str
    """The digest of the config that is completely in effect."""
    registered: dict[str, bool]
    devices: list[DeviceFacts]
    problems: list[ProblemDict]


def compute_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def serialize_config(config: StoredConfig) -> str:
    return CONFIG.dumps(config.to_dict())


def compute_config_digest(config: StoredConfig) -> str:
    return compute_digest(serialize_config(config).encode())


def compute_revision(program_digest: str, config: StoredConfig) -> str:
    return compute_digest(f"{program_digest} {compute_config_digest(config)}".encode())


def compute_pod_revision(program_digest: str, config: StoredConfig) -> str:
    """Return a revision without the Node's name, so that Nodes with the same settings share a DaemonSet."""
    return compute_revision(program_digest, config._replace(node=config.node and config.node._replace(name="")))


def read_status(host: Host) -> AgentStatus:
    """Return the status that the agent wrote last, which is empty if the file is missing or damaged."""
    try:
        return cast("AgentStatus", STATUS.read(host))
    except DamagedFileError:
        return {}


def read_running_status(host: Host) -> AgentStatus:
    """Return the status, which is empty unless the agent that wrote it is still running."""
    status = read_status(host)
    return status if PROGRAM in (host.read(f"/proc/{status.get('pid')}/cmdline") or "") else {}


def is_status_stale(status: AgentStatus) -> bool:
    return "updated" in status and time.monotonic() - status["updated"] > MAX_STATUS_AGE


def is_agent_running(host: Host) -> bool:
    status = read_running_status(host)
    return bool(status) and not is_status_stale(status)
