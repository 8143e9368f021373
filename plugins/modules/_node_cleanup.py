#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: _node_cleanup
short_description: Remove the residual files, and wait until the kubelet drops the removed resources (private)
description: Private to this collection's roles.
author: accel.k8s maintainers (!UNKNOWN)
extends_documentation_fragment: [accel.k8s._common]
options:
  resources:
    description: The extended resources that the node advertised.
    type: list
    elements: str
    required: true
  wait:
    description: Whether to wait for the kubelet, which takes up to five minutes.
    type: bool
    required: true
"""

EXAMPLES = r"""
- name: Wait until the kubelet has dropped the resource
  accel.k8s._node_cleanup:
    resources: [example.com/npu]
    wait: true
"""

from typing import Any

from ..module_utils._module import ModuleResult, run_module
from ..module_utils._host import Host
from ..module_utils._maintenance.node_cleanup import classify_kubelet_resources, remove_residual_files

OPTIONS = {
    "resources": {"type": "list", "elements": "str", "required": True},
    "wait": {"type": "bool", "required": True},
}


def run_task(params: dict[str, Any], check_mode: bool) -> ModuleResult:
    host = Host()
    return {
        "changed": remove_residual_files(host, check_mode=check_mode),
        "kubelet": classify_kubelet_resources(host, params["resources"], wait=params["wait"] and not check_mode),
    }


def main() -> None:
    run_module(run_task, OPTIONS)


if __name__ == "__main__":
    main()
