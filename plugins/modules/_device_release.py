#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: _device_release
short_description: Stop the services, processes and kernel modules that use a node's devices (private)
description:
  - Private to this collection's roles. It never stops a pod.
  - In check mode it returns a C(plan) with its C(steps) and C(precondition_errors), and does not fail on those errors.
author: accel.k8s maintainers (!UNKNOWN)
extends_documentation_fragment: [accel.k8s._common]
options:
  operation:
    description:
      - V(release_for_upgrade) records what it stops, and V(restore_all_services) loads and starts all of that again.
      - V(restore_driver_services) restores only the kernel modules and the drivers' own services.
      - V(release_for_uninstall) never requests a reboot, and unloads only a driver that this collection installed.
    type: str
    choices: [release_for_upgrade, release_for_uninstall, restore_driver_services, restore_all_services]
    required: true
  devices:
    description: The C(devices) that M(accel.k8s.device_scan) returned.
    type: list
    elements: dict
    default: []
  vendors:
    description: The vendors whose devices must be released.
    type: list
    elements: str
    default: []
  resources:
    description:
      - For V(release_for_uninstall), the resources that no other device plugin has taken over.
      - If this collection advertises none of them and the driver stays, no process is stopped.
    type: list
    elements: str
    default: []
  unload:
    description: The vendors whose kernel modules must be unloaded.
    type: list
    elements: str
    default: []
  allow:
    description: The opt-in flags C(kill), C(module_unload) and C(reboot).
    type: dict
    default: {}
"""

EXAMPLES = r"""
- name: Unload the drivers
  accel.k8s._device_release:
    operation: release_for_upgrade
    devices: "{{ ansible_facts.accel.devices }}"
    vendors: "{{ ansible_facts.accel.drivers | list }}"
    unload: "{{ ansible_facts.accel.drivers | list }}"
    allow: {kill: false, module_unload: true, reboot: false}
"""

from typing import Any

from ..module_utils._module import ModuleResult, run_module
from ..module_utils._host import Host
from ..module_utils._maintenance.release_operations import OPERATIONS, ReleaseRequest

OPTIONS = {
    "operation": {"type": "str", "choices": list(OPERATIONS), "required": True},
    "devices": {"type": "list", "elements": "dict", "default": []},
    "vendors": {"type": "list", "elements": "str", "default": []},
    "resources": {"type": "list", "elements": "str", "default": []},
    "unload": {"type": "list", "elements": "str", "default": []},
    "allow": {"type": "dict", "default": {}},
}


def run_task(params: dict[str, Any], check_mode: bool) -> ModuleResult:
    return dict(OPERATIONS[params["operation"]](Host(), ReleaseRequest.from_params(params, check_mode)))


def main() -> None:
    run_module(run_task, OPTIONS)


if __name__ == "__main__":
    main()
