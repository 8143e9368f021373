#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: _gpu_operator_files
short_description: Remove the GPU Operator's files from a node (private)
description: Private to this collection's roles.
author: accel.k8s maintainers (!UNKNOWN)
extends_documentation_fragment: [accel.k8s._common, accel.k8s._common.root]
options:
  install_directory:
    description: The chart's C(toolkit.installDir).
    type: path
    required: true
  restarted:
    description: Whether the runtime was just restarted without the operator's handlers, or in check mode would be.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Remove the operator's files
  accel.k8s._gpu_operator_files:
    install_directory: /usr/local/nvidia
"""

from typing import Any

from ..module_utils._module import ROOT_OPTION, ModuleResult, run_module
from ..module_utils._gpu_operator import node_files
from ..module_utils._host import Host

OPTIONS = {
    **ROOT_OPTION,
    "install_directory": {"type": "path", "required": True},
    "restarted": {"type": "bool", "default": False},
}


def run_task(params: dict[str, Any], check_mode: bool) -> ModuleResult:
    host, directory = Host(params["root"]), params["install_directory"]
    return {**node_files.remove_operator_files(host, directory, check_mode=check_mode, restarted=params["restarted"])}


def main() -> None:
    run_module(run_task, OPTIONS)


if __name__ == "__main__":
    main()
