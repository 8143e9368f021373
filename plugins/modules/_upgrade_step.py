#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: _upgrade_step
short_description: Run one cluster step of a node's maintenance (private)
description: Private to this collection's roles. Only V(plan) does anything in check mode.
author: accel.k8s maintainers (!UNKNOWN)
extends_documentation_fragment: [accel.k8s._common, accel.k8s._common.cluster]
options:
  step:
    description: V(claim) waits for a slot within the limit for each Node, and V(renew) renews their leases.
    type: str
    choices: [plan, claim, renew, drain, reload, verify, finish]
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
- name: Wait for a slot within the limit
  accel.k8s._upgrade_step:
    step: claim
    run_id: 5f0c
    nodes: [{node: gpu-1, limit: 1, lease: 30, had_failed: false, operation: upgrade}]
"""

from typing import Any

from ..module_utils._module import ModuleResult, run_module
from ..module_utils._kube.client import CONNECTION_OPTIONS, Client
from ..module_utils._kube.nodes import summarize_results
from ..module_utils._maintenance.step_tables import UPGRADE_STEPS, StepCall, run_upgrade_step

OPTIONS = {
    **CONNECTION_OPTIONS,
    "step": {"type": "str", "choices": list(UPGRADE_STEPS), "required": True},
    "run_id": {"type": "str", "required": True},
    "nodes": {"type": "list", "elements": "dict", "required": True},
}


def run_task(params: dict[str, Any], check_mode: bool) -> ModuleResult:
    call = StepCall(Client(params), params["run_id"], params["nodes"], check_mode)
    return summarize_results(call.client, run_upgrade_step(params["step"], call))


def main() -> None:
    run_module(run_task, OPTIONS)


if __name__ == "__main__":
    main()
