#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: _burn_in_taints
short_description: Set and remove the taints of a burn-in (private)
description: Private to this collection's roles.
author: accel.k8s maintainers (!UNKNOWN)
extends_documentation_fragment: [accel.k8s._common, accel.k8s._common.cluster]
options:
  nodes:
    description: For each Node, its name as C(node), and C(resources) for V(admit) or C(verdict) and C(required) for V(end).
    type: list
    elements: dict
    required: true
  step:
    description: V(admit) taints a Node that has never served devices. V(begin) and V(end) enclose the tests.
    type: str
    choices: [admit, begin, end, remove]
    required: true
"""

EXAMPLES = r"""
- name: Keep new pods off a Node
  accel.k8s._burn_in_taints:
    nodes: [{node: gpu-1}]
    step: begin
"""

from typing import Any

from ..module_utils._module import ModuleResult, run_module
from ..module_utils._burn_in.node_taints import TaintRequest, apply_taints
from ..module_utils._kube.client import CONNECTION_OPTIONS, Client
from ..module_utils._kube.nodes import run_for_nodes, summarize_results

OPTIONS = {
    **CONNECTION_OPTIONS,
    "nodes": {"type": "list", "elements": "dict", "required": True},
    "step": {"type": "str", "choices": ["admit", "begin", "end", "remove"], "required": True},
}


def run_task(params: dict[str, Any], check_mode: bool) -> ModuleResult:
    client, requests = Client(params), [TaintRequest.from_dict(entry) for entry in params["nodes"]]
    results = run_for_nodes(
        requests, lambda request: apply_taints(client, params["step"], request, check_mode=check_mode)
    )
    return summarize_results(client, results)


def main() -> None:
    run_module(run_task, OPTIONS)


if __name__ == "__main__":
    main()
