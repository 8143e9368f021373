#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: _cdi_specs
short_description: Write CDI specs for a node's devices (private)
description:
  - Private to this collection's roles.
  - Also creates the devices' C(/dev/char) links, without which installing any package or unit can revoke the devices of running pods.
author: accel.k8s maintainers (!UNKNOWN)
extends_documentation_fragment: [accel.k8s._common, accel.k8s._common.diff]
options:
  settings:
    description: The C(settings) that M(accel.k8s.device_scan) returned.
    type: dict
  links_at_boot:
    description: Have the vendor's toolkit create the links at each boot.
    type: bool
    default: false
  state:
    description: V(absent) removes the specs of this collection.
    type: str
    choices: [present, absent]
    default: present
"""

EXAMPLES = r"""
- name: Write the specs
  accel.k8s._cdi_specs:
    settings: "{{ ansible_facts.accel.settings }}"
"""

from typing import Any

from ..module_utils._module import ModuleResult, run_module
from ..module_utils._allocation import cdi, staging
from ..module_utils._host import Host
from ..module_utils._model.scan_result import ScanResult
from ..module_utils._scan.options import parse_scan_settings
from ..module_utils._scan.scan import scan_host
from ..module_utils._toolkit.boot_links import plan_boot_links, remove_empty_directories

OPTIONS = {
    "settings": {"type": "dict"},
    "links_at_boot": {"type": "bool", "default": False},
    "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
}


def run_task(params: dict[str, Any], check_mode: bool) -> ModuleResult:
    host = Host()
    scan_result = (
        scan_host(host, parse_scan_settings(params["settings"])) if params["state"] == "present" else ScanResult()
    )
    changes = cdi.plan_spec_changes(host, scan_result) if scan_result.is_complete else []
    changes += plan_boot_links(host, enabled=params["links_at_boot"])
    links = staging.find_missing_dev_char_links(scan_result)
    if not check_mode:
        for change in changes:
            change.apply(host)
        staging.create_dev_char_links(links)
        if changes:
            remove_empty_directories(host)
    return {"changed": bool(changes or links), "diff": [change.diff for change in changes]}


def main() -> None:
    run_module(run_task, OPTIONS, required_if=[("state", "present", ["settings"])])


if __name__ == "__main__":
    main()
