"""The agent's config, parsed and validated."""

from __future__ import annotations

import ipaddress
from dataclasses import dataclass
from pathlib import Path

from ..plugins.module_utils._agent.files import (
    CONFIG,
    DEFAULT_TOOL_FAILURE_TIMEOUT,
    KUBELET_KUBECONFIG,
    FeatureFileConfig,
    MetricsConfig,
    NodeConfig,
    StoredConfig,
    compute_digest,
)
from ..plugins.module_utils._errors import AccelError
from ..plugins.module_utils._host import Host
from ..plugins.module_utils._labels import compose_labels
from ..plugins.module_utils._model.scan_result import ScanResult
from ..plugins.module_utils._model.settings import ScanSettings
from ..plugins.module_utils._node_metadata.label_template import compute_settings_digest
from ..plugins.module_utils._scan.options import parse_scan_settings


@dataclass(frozen=True)
class AgentConfig:
    digest: str
    settings: ScanSettings
    health_interval: float
    feature_file: FeatureFileConfig | None
    metrics: MetricsConfig | None = None
    tool_failure_timeout: float = DEFAULT_TOOL_FAILURE_TIMEOUT
    node: NodeConfig | None = None
    settings_digest: str = ""

    @classmethod
    def load(cls, path: str = CONFIG.path) -> AgentConfig:
        try:
            content = Path(path).read_bytes()
            stored = StoredConfig.from_dict(CONFIG.loads(content.decode()))
            config = cls(
                compute_digest(content),
                parse_scan_settings(stored.settings),
                stored.health_interval,
                stored.feature_file,
                stored.metrics,
                stored.tool_failure_timeout,
                stored.node,
                compute_settings_digest(stored.settings),
            )
        except (OSError, ValueError, TypeError, LookupError, AttributeError) as error:
            raise AccelError(f"{path} cannot be loaded ({error!r}). Run site.yml, which rewrites it.") from error
        _validate_seconds("accel_health_interval", config.health_interval)
        _validate_seconds("accel_tool_failure_timeout", config.tool_failure_timeout)
        if config.metrics:
            validate_metrics_config(config.metrics)
        return config

    def check_kubeconfig(self) -> None:
        """Reject a path that cannot be loaded. A problem with the kubelet's kubeconfig is only a warning, later."""
        if self.node and self.node.kubeconfig != KUBELET_KUBECONFIG:
            from .node.kubeconfig import load_kubeconfig  # noqa: PLC0415 - the daemon starts faster without it

            try:
                load_kubeconfig(Host(), self.node.kubeconfig)
            except AccelError as error:
                raise AccelError(f"accel_agent_kubeconfig: {error}") from error

    def build_labels(self, scan_result: ScanResult) -> dict[str, str]:
        if not self.feature_file:
            return {}
        return compose_labels(scan_result.to_dict(), self.feature_file.rules, self.feature_file.labels)


def validate_metrics_config(metrics: MetricsConfig) -> None:
    if not 0 < metrics.port < 65536:
        raise AccelError(f"accel_metrics_port must be 1 to 65535, got {metrics.port}.")
    _validate_seconds("accel_metrics_interval", metrics.interval)
    try:
        ipaddress.ip_address(metrics.address or "::")
    except ValueError as error:
        raise AccelError(f"accel_metrics_address must be an IP address or empty, got {metrics.address!r}.") from error


def _validate_seconds(variable: str, seconds: float) -> None:
    if not seconds >= 1:
        raise AccelError(f"{variable} must be at least 1 second, got {seconds:g}.")
