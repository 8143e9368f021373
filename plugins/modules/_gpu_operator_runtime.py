#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: _gpu_operator_runtime
short_description: Find the containerd paths for the GPU Operator's toolkit (private)
description: Private to this collection's roles.
author: accel.k8s maintainers (!UNKNOWN)
extends_documentation_fragment: [accel.k8s._common, accel.k8s._common.root]
"""

EXAMPLES = r"""
- name: Find the variables for toolkit.env
  accel.k8s._gpu_operator_runtime:
"""

from typing import Any

from ..module_utils._module import ROOT_OPTION, ModuleResult, run_module
from ..module_utils._gpu_operator.node_runtime import get_toolkit_environment
from ..module_utils._host import Host

OPTIONS = ROOT_OPTION


def run_task(params: dict[str, Any], check_mode: bool) -> ModuleResult:
    return {"toolkit_environment": get_toolkit_environment(Host(params["root"]))}


def main() -> None:
    run_module(run_task, OPTIONS)


if __name__ == "__main__":
    main()
