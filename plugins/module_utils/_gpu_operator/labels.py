"""Identifies the Node labels and annotations that the GPU Operator wrote.

It keeps no record of them, and users configure it through labels with the same prefixes.
"""

from __future__ import annotations

import re

from .._kube.client import KubeObject
from .._kube.node_edit import get_label
from .._node_metadata.label_plan import OwnershipRecord

KEY_PATTERN = re.compile(r"nvidia\.com/(gpu\.deploy\.|gpu\.present$|gpu-driver-upgrade|gpu-operator\.|mig\.config)")
DEPLOY_PREFIX = "nvidia.com/gpu.deploy."
OPT_OUT_LABEL = f"{DEPLOY_PREFIX}operands"


def has_opted_out(node: KubeObject) -> bool:
    return get_label(node, OPT_OUT_LABEL) == "false"


def list_operator_labels(node: KubeObject) -> list[str]:
    managed_keys = OwnershipRecord.from_node(node).labels
    return [
        key
        for key, value in node["metadata"].get("labels", {}).items()
        if KEY_PATTERN.match(key) and key not in managed_keys and not _is_user_setting(key, value)
    ]


def list_operator_annotations(node: KubeObject) -> list[str]:
    return list(filter(KEY_PATTERN.match, node["metadata"].get("annotations", {})))


def is_operator_node(node: KubeObject) -> bool:
    """Test `node` for gpu.deploy.* labels. Users set gpu.present and mig.config for NVIDIA's other charts too."""
    return not has_opted_out(node) and any(key.startswith(DEPLOY_PREFIX) for key in list_operator_labels(node))


def _is_user_setting(key: str, value: str) -> bool:
    if key == "nvidia.com/mig.config":
        return value != "all-disabled"  # the operator's default
    return key == OPT_OUT_LABEL or key.endswith(".skip") or (key.startswith(DEPLOY_PREFIX) and value == "false")
