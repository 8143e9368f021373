#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: _required_artifacts_info
short_description: List the images and files that hosts need (private)
description: Private to this collection's roles.
author: accel.k8s maintainers (!UNKNOWN)
extends_documentation_fragment: [accel.k8s._common]
options:
  hosts:
    description: >-
      For each host, its C(vendors), C(deployment), C(nfd_chart), C(operator) settings, whether it runs
      C(test_pods), and the variables that name C(files).
    type: list
    elements: dict
    required: true
"""

EXAMPLES = r"""
- name: List what an NVIDIA node needs
  accel.k8s._required_artifacts_info:
    hosts: [{vendors: [nvidia], deployment: {provider: daemonset}}]
"""

from typing import Any

from ..module_utils._module import ModuleResult, run_module
from ..module_utils._artifacts.requirements import ArtifactRequest, list_required_artifacts
from ..module_utils._daemonsets.images import DEPLOYMENT_OPTIONS
from ..module_utils._gpu_operator.settings import OPERATOR_OPTIONS

HOST_OPTIONS = {
    "vendors": {"type": "list", "elements": "str", "required": True},
    "deployment": {"type": "dict", "required": True, "options": DEPLOYMENT_OPTIONS},
    "nfd_chart": {"type": "str"},
    "operator": {"type": "dict", "options": OPERATOR_OPTIONS},
    "test_pods": {"type": "bool", "default": False},
    "files": {"type": "dict", "default": {}},
}
OPTIONS = {"hosts": {"type": "list", "elements": "dict", "required": True, "options": HOST_OPTIONS}}


def run_task(params: dict[str, Any], _check_mode: bool) -> ModuleResult:
    return {**list_required_artifacts([ArtifactRequest.from_dict(entry) for entry in params["hosts"]])}


def main() -> None:
    run_module(run_task, OPTIONS)


if __name__ == "__main__":
    main()
