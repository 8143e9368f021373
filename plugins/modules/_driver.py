#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: _driver
short_description: Install, load, upgrade or remove the node's drivers (private)
description:
  - Private to this collection's roles.
  - A vendor without a driver backend is skipped, because its driver is preinstalled.
author: accel.k8s maintainers (!UNKNOWN)
extends_documentation_fragment: [accel.k8s._common, accel.k8s._common.uploads]
options:
  operation:
    description:
      - V(ensure) installs and loads the drivers that are missing.
      - V(load) loads the drivers and starts their services.
      - V(plan_upgrade) returns what V(upgrade) would change, and fails if that is not possible.
      - V(prepare_upgrade) downloads and verifies what V(upgrade) needs, and compiles the module without installing it.
      - V(upgrade) replaces the drivers that differ from O(settings), and loads nothing.
      - V(remove) removes what this module installed.
    type: str
    choices: [ensure, load, plan_upgrade, prepare_upgrade, upgrade, remove]
    required: true
  drivers:
    description: The fact C(accel.drivers).
    type: dict
    default: {}
  settings:
    description: The driver role's variables. Only those of one vendor keep the prefix C(accel_driver_).
    type: dict
    default: {}
  tokens:
    description: The contents of the files that the C(*_token) keys of O(settings) name. The action plugin sets it.
    type: dict
    default: {}
  distribution:
    description: The node's distribution and its package data. The action plugin sets it.
    type: dict
    default: {}
"""

EXAMPLES = r"""
- name: Load the modules and create their device nodes
  accel.k8s._driver:
    operation: load
    drivers: "{{ ansible_facts.accel.drivers }}"
"""

RETURN = r"""
reboot_reason:
  description: Why the node must reboot. Empty if no reboot is required.
  returned: success
  type: str
deferred:
  description: Whether an installer waits for that reboot, after which the operation must be repeated.
  returned: success
  type: bool
adds_repository:
  description: Whether a driver's installation adds a repository that the node did not have.
  returned: success
  type: bool
pending:
  description: With V(plan_upgrade), C(part), C(vendors), C(change), C(reload) and C(reboot) for each driver that must change.
  returned: success
  type: list
"""

from typing import Any

from ..module_utils._module import ModuleResult, run_module
from ..module_utils._drivers.operations import OPERATIONS, DriverRequest, run_operation
from ..module_utils._errors import AccelError
from ..module_utils._host import Host
from ..module_utils._packages.artifacts import UploadsNeededError
from ..module_utils._packages.recorder import ChangeRecorder

OPTIONS: dict[str, Any] = {
    "operation": {"type": "str", "choices": list(OPERATIONS), "required": True},
    "tokens": {"type": "dict", "default": {}, "no_log": True},
    **{name: {"type": "dict", "default": {}} for name in ("drivers", "settings", "distribution", "uploads")},
}


def run_task(params: dict[str, Any], check_mode: bool) -> ModuleResult:
    recorder = ChangeRecorder(Host(), check_mode)
    try:
        result = run_operation(DriverRequest.from_params(params), recorder)
    except UploadsNeededError as error:
        return {**recorder.to_result(), "needs_uploads": error.sources}
    except AccelError as error:
        return {"changed": recorder.to_result()["changed"], **error.details, "failure": str(error)}
    return {**recorder.to_result(), **result}


def main() -> None:
    run_module(run_task, OPTIONS)


if __name__ == "__main__":
    main()
