#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: _runtime_classes
short_description: Create or delete the RuntimeClasses of hosts (private)
description: Private to this collection's roles.
author: accel.k8s maintainers (!UNKNOWN)
extends_documentation_fragment: [accel.k8s._common, accel.k8s._common.cluster]
options:
  nodes:
    description: For each host, a C(node) to report under, and its C(handlers).
    type: list
    elements: dict
    required: true
  state:
    description: V(absent) deletes a class that this collection created, unless a Node outside O(nodes) has that vendor's devices.
    type: str
    choices: [present, absent]
    default: present
"""

EXAMPLES = r"""
- name: Create the RuntimeClass nvidia
  accel.k8s._runtime_classes:
    nodes: [{node: gpu-1, handlers: [nvidia]}]
"""

from typing import Any

from ..module_utils._module import ModuleResult, run_module
from ..module_utils._kube import nodes
from ..module_utils._kube.client import CONNECTION_OPTIONS, Client
from ..module_utils._toolkit import runtime_classes

OPTIONS = {
    **CONNECTION_OPTIONS,
    "nodes": {"type": "list", "elements": "dict", "required": True},
    "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
}


def run_task(params: dict[str, Any], check_mode: bool) -> ModuleResult:
    client, requests = Client(params), list(map(runtime_classes.RuntimeClassRequest.from_dict, params["nodes"]))
    results = runtime_classes.ensure_runtime_classes(client, requests, params["state"], check_mode=check_mode)
    return nodes.summarize_results(client, results)


def main() -> None:
    run_module(run_task, OPTIONS)


if __name__ == "__main__":
    main()
