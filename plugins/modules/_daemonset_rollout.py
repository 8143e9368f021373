#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: _daemonset_rollout
short_description: Roll out the DaemonSets that Nodes need (private)
description: Private to this collection's roles.
author: accel.k8s maintainers (!UNKNOWN)
extends_documentation_fragment: [accel.k8s._common, accel.k8s._common.diff, accel.k8s._common.cluster]
options:
  nodes:
    description: >-
      For each host, its C(node), the C(request) that M(accel.k8s._daemonset_host) returned, and the pods'
      settings. Without components, its pods are removed.
    type: list
    elements: dict
    required: true
"""

EXAMPLES = r"""
- name: Remove the managed pods from a Node
  accel.k8s._daemonset_rollout:
    nodes: ["{{ _accel_rollout_settings | combine({'components': []}) }}"]
"""

from typing import Any

from ..module_utils._module import ModuleResult, run_module
from ..module_utils._daemonsets.request import RolloutRequest
from ..module_utils._daemonsets.rollout import ClusterRollout
from ..module_utils._kube.client import CONNECTION_OPTIONS, Client
from ..module_utils._kube.nodes import summarize_results

OPTIONS = {**CONNECTION_OPTIONS, "nodes": {"type": "list", "elements": "dict", "required": True}}


def run_task(params: dict[str, Any], check_mode: bool) -> ModuleResult:
    client, requests = Client(params), [RolloutRequest.from_dict(entry) for entry in params["nodes"]]
    return summarize_results(client, ClusterRollout(client, requests, check_mode=check_mode).run_rollouts())


def main() -> None:
    run_module(run_task, OPTIONS)


if __name__ == "__main__":
    main()
