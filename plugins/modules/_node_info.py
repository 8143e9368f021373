#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: _node_info
short_description: Resolve hosts to their Nodes (private)
description: Private to this collection's roles. It changes nothing.
author: accel.k8s maintainers (!UNKNOWN)
extends_documentation_fragment: [accel.k8s._common, accel.k8s._common.cluster]
options:
  nodes:
    description: For each host, C(node) and C(facts) as in M(accel.k8s.node_labels).
    type: list
    elements: dict
    required: true
  reject_upgrading:
    description: Fail a host whose Node has an unfinished upgrade.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Find a Node
  accel.k8s._node_info:
    nodes: [{node: gpu-1}]
"""

from typing import Any

from ..module_utils._module import ModuleResult, run_module
from ..module_utils._kube.client import CONNECTION_OPTIONS, Client
from ..module_utils._kube.node_resolver import NodeResolver
from ..module_utils._kube.nodes import (
    NodeRequest,
    NodeResult,
    get_name,
    parse_node_request,
    run_for_nodes,
    summarize_results,
)
from ..module_utils._maintenance.state import reject_if_upgrading

OPTIONS = {
    **CONNECTION_OPTIONS,
    "nodes": {"type": "list", "elements": "dict", "required": True},
    "reject_upgrading": {"type": "bool", "default": False},
}


def run_task(params: dict[str, Any], _check_mode: bool) -> ModuleResult:
    client, requests = Client(params), [parse_node_request(entry) for entry in params["nodes"]]
    resolver = NodeResolver(client, requests)

    def resolve_node(request: NodeRequest) -> NodeResult:
        node = resolver.find_node(request)
        if params["reject_upgrading"]:
            reject_if_upgrading(node)
        return {"name": get_name(node)}

    return summarize_results(client, run_for_nodes(requests, resolve_node))


def main() -> None:
    run_module(run_task, OPTIONS)


if __name__ == "__main__":
    main()
