#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: _node_status
short_description: Read the health of each Node's devices from the API server (private)
description: Private to this collection's roles. It changes nothing.
author: accel.k8s maintainers (!UNKNOWN)
extends_documentation_fragment: [accel.k8s._common, accel.k8s._common.cluster]
options:
  selector:
    description: A label selector for the Nodes. Empty means all.
    type: str
    default: ""
"""

EXAMPLES = r"""
- name: Read the status of one rack
  accel.k8s._node_status:
    selector: example.com/rack=r12
"""

from typing import Any

from ..module_utils._module import ModuleResult, run_module
from ..module_utils._kube.client import CONNECTION_OPTIONS, Client
from ..module_utils._verify.cluster_status import list_node_statuses

OPTIONS = {**CONNECTION_OPTIONS, "selector": {"type": "str", "default": ""}}


def run_task(params: dict[str, Any], _check_mode: bool) -> ModuleResult:
    client = Client(params)
    return {"nodes": list_node_statuses(client, params["selector"]), "warnings": client.warnings}


def main() -> None:
    run_module(run_task, OPTIONS)


if __name__ == "__main__":
    main()
