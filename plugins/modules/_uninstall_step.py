#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: _uninstall_step
short_description: Run one cluster step of an uninstall (private)
description: Private to this collection's roles.
author: accel.k8s maintainers (!UNKNOWN)
extends_documentation_fragment: [accel.k8s._common, accel.k8s._common.cluster]
options:
  step:
    description:
      - V(evict) and V(verify) require that this run has claimed the Node.
      - V(clear_state) removes the cordon, the labels and the annotations that an earlier maintenance set.
      - V(remove_resources) removes stale extended resources.
    type: str
    choices: [plan, confirm_idle, evict, verify, clear_state, remove_resources]
    required: true
  run_id:
    description: This run's id.
    type: str
    required: true
  nodes:
    description: A request for each host, with its C(node) and the inputs of O(step).
    type: list
    elements: dict
    required: true
"""

EXAMPLES = r"""
- name: Remove the cordon of a failed upgrade
  accel.k8s._uninstall_step:
    step: clear_state
    run_id: 5f0c
    nodes: [{node: gpu-1}]
"""

from typing import Any

from ..module_utils._module import ModuleResult, run_module
from ..module_utils._kube.client import CONNECTION_OPTIONS, Client
from ..module_utils._kube.nodes import summarize_results
from ..module_utils._maintenance.step_tables import UNINSTALL_STEPS, StepCall, run_uninstall_step

OPTIONS = {
    **CONNECTION_OPTIONS,
    "step": {"type": "str", "choices": list(UNINSTALL_STEPS), "required": True},
    "run_id": {"type": "str", "required": True},
    "nodes": {"type": "list", "elements": "dict", "required": True},
}


def run_task(params: dict[str, Any], check_mode: bool) -> ModuleResult:
    call = StepCall(Client(params), params["run_id"], params["nodes"], check_mode)
    return summarize_results(call.client, run_uninstall_step(params["step"], call))


def main() -> None:
    run_module(run_task, OPTIONS)


if __name__ == "__main__":
    main()
