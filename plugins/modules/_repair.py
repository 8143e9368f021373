#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: _repair
short_description: Plan and apply the next action of a node's repair (private)
description:
  - Private to this collection's roles. It never evicts a pod and never reboots. In check mode it only plans.
  - Every operation except V(finish) scans the node, and returns the next C(action) with its C(changes), or an C(error).
author: accel.k8s maintainers (!UNKNOWN)
extends_documentation_fragment: [accel.k8s._common]
options:
  operation:
    description:
      - V(plan) changes nothing. V(begin) first discards the record of an earlier repair, unless O(resume) is true.
      - V(apply) disables and resets cards, or records that a reboot is due, if O(approved_plan) covers that.
      - V(handle_refusal) disables the cards that a reset did not repair, or fails with O(precondition_errors).
      - V(record_test) stores O(test_results). V(finish) removes the record, and returns the C(outcomes).
    type: str
    choices: [plan, begin, apply, handle_refusal, record_test, finish]
    required: true
  settings:
    description: The C(settings) that M(accel.k8s.device_scan) returned.
    type: dict
    required: true
  allow:
    description: The opt-in flags C(reset), C(reboot) and C(kill).
    type: dict
    default: {}
  recurrence_hours:
    description: A card whose hardware fails twice within this time is disabled.
    type: int
    default: 24
  wait_timeout:
    description: Seconds to wait for the cards to initialize after a reset or a reboot.
    type: float
    default: 0
  resume:
    description: Whether the repair has begun. If not, V(plan) ignores the record of an earlier one.
    type: bool
    default: false
  approved_plan:
    description: The previous result of this module, whose pods have been evicted.
    type: dict
    default: {}
  precondition_errors:
    description: Why the cluster refused the planned action.
    type: list
    elements: str
    default: []
  test_results:
    description: The burn-in's C(id), C(status) and C(reason) for each card.
    type: list
    elements: dict
    default: []
"""

EXAMPLES = r"""
- name: Plan the repair
  accel.k8s._repair:
    operation: plan
    settings: "{{ ansible_facts.accel.settings }}"
    allow: {reset: true}
"""

from typing import Any

from ..module_utils._module import ModuleResult, run_module
from ..module_utils._host import Host
from ..module_utils._repair.operations import OPERATIONS, RepairRequest, run_operation

OPTIONS = {
    "operation": {"type": "str", "choices": list(OPERATIONS), "required": True},
    "settings": {"type": "dict", "required": True},
    "allow": {"type": "dict", "default": {}},
    "recurrence_hours": {"type": "int", "default": 24},
    "wait_timeout": {"type": "float", "default": 0},
    "resume": {"type": "bool", "default": False},
    "approved_plan": {"type": "dict", "default": {}},
    "precondition_errors": {"type": "list", "elements": "str", "default": []},
    "test_results": {"type": "list", "elements": "dict", "default": []},
}


def run_task(params: dict[str, Any], check_mode: bool) -> ModuleResult:
    return run_operation(Host(), params["operation"], RepairRequest.from_params(params), check_mode=check_mode)


def main() -> None:
    run_module(run_task, OPTIONS)


if __name__ == "__main__":
    main()
