"""The options of the module `_agent` that make up the agent's config. Its action plugin validates them too."""

from __future__ import annotations

from typing import Any

from .files import DEFAULT_TOOL_FAILURE_TIMEOUT

CONFIG_OPTIONS: dict[str, Any] = {
    "settings": {"type": "dict"},
    "health_interval": {"type": "float", "default": 30},
    "tool_failure_timeout": {"type": "float", "default": DEFAULT_TOOL_FAILURE_TIMEOUT},
    "feature_file": {"type": "dict"},
    "node": {
        "type": "dict",
        "options": {"name": {"type": "str", "required": True}, "kubeconfig": {"type": "str", "required": True}},
    },
    "metrics": {
        "type": "dict",
        "options": {
            "address": {"type": "str", "required": True},
            "port": {"type": "int", "required": True},
            "interval": {"type": "float", "required": True},
        },
    },
}
