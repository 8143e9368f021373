#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: _verify_cluster
short_description: Verify nodes' devices from the plugin's pod to a test pod (private)
description: Private to this collection's roles. It changes nothing, except for test pods that it deletes again.
author: accel.k8s maintainers (!UNKNOWN)
extends_documentation_fragment: [accel.k8s._common, accel.k8s._common.cluster]
options:
  nodes:
    description:
      - For each host, C(node), C(facts), C(labels) and C(rules) as in M(accel.k8s.node_labels).
      - Also a C(timeout) for its Node to catch up, and in C(test) the settings of its test pods, if it is to have any.
    type: list
    elements: dict
    required: true
"""

EXAMPLES = r"""
- name: Verify one Node
  accel.k8s._verify_cluster:
    nodes: [{node: gpu-1, facts: "{{ _accel_verification_result.facts }}", labels: {}, rules: {}, timeout: 60}]
"""

from typing import Any

from ..module_utils._module import ModuleResult, run_module
from ..module_utils._kube import nodes
from ..module_utils._kube.client import CONNECTION_OPTIONS, Client
from ..module_utils._verify.cluster import verify_nodes
from ..module_utils._verify.request import VerificationRequest

TEST_POD_OPTIONS = {
    **{name: {"type": "str"} for name in ("image", "namespace", "runtime_class", "registry")},
    "command": {"type": "raw"},
    "timeout": {"type": "float"},
    "images": {"type": "dict"},
    "pull_secrets": {"type": "list", "elements": "str", "no_log": False},
}
REQUEST_OPTIONS = {
    "node": {"type": "str", "required": True},
    "facts": {"type": "dict", "required": True},
    "labels": {"type": "dict", "default": {}},
    "rules": {"type": "dict", "default": {}},
    "timeout": {"type": "float", "default": 0},
    "test": {"type": "dict", "options": TEST_POD_OPTIONS},
}
OPTIONS = {
    **CONNECTION_OPTIONS,
    "nodes": {"type": "list", "elements": "dict", "required": True, "options": REQUEST_OPTIONS},
}


def run_task(params: dict[str, Any], check_mode: bool) -> ModuleResult:
    client, requests = Client(params), [VerificationRequest.from_dict(entry) for entry in params["nodes"]]
    return nodes.summarize_results(client, verify_nodes(client, requests, check_mode=check_mode))


def main() -> None:
    run_module(run_task, OPTIONS)


if __name__ == "__main__":
    main()
