#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: _partition_layout
short_description: Apply partition layouts to devices (private)
description: Private to this collection's roles. Its action plugin evaluates the selections.
author: accel.k8s maintainers (!UNKNOWN)
extends_documentation_fragment: [accel.k8s._common, accel.k8s._common.diff]
options:
  layouts:
    description: The desired layouts. A layout variable that is not listed counts as empty, which removes its stored layout.
    type: list
    elements: dict
    required: true
    suboptions:
      variable:
        description: The name of the layout's variable, which determines the vendor.
        type: str
        required: true
      entries:
        description: The value of that variable.
        type: list
        elements: dict
        required: true
        suboptions:
          select:
            description: A JMESPath condition on one device.
            type: str
          instances:
            description: The number of instances of each profile.
            type: dict
            required: true
  mig_strategy:
    description: The value of C(accel_mig_strategy), which the layout must be valid for.
    type: str
    choices: [none, single, mixed]
    default: none
  timeout:
    description: The timeout of the scan's tools, in seconds.
    type: float
    default: 30
  assume_idle:
    description: Plan as if no device were in use. A real change still fails on a device that is in use.
    type: bool
    default: false
  selected:
    description: The devices that meet each condition. Set by the action plugin.
    type: dict
"""

EXAMPLES = r"""
- name: Partition every GPU into seven instances
  accel.k8s._partition_layout:
    layouts:
      - variable: accel_mig_layout
        entries:
          - instances: {1g.10gb: 7}
    mig_strategy: single
"""

RETURN = r"""
changes:
  description: One sentence for each device that is repartitioned.
  returned: success
  type: list
  elements: str
vendors:
  description: The vendors of those devices.
  returned: success
  type: list
  elements: str
reboot_reason:
  description: The reason why a reboot is required, or an empty string.
  returned: success
  type: str
"""

from typing import Any

from ..module_utils._module import ModuleResult, run_module
from ..module_utils._host import Host
from ..module_utils._model.selection import SELECTED_OPTION
from ..module_utils._partition.layout import ensure_layouts, parse_layout_request
from ..module_utils._scan.options import SCAN_OPTIONS

ENTRY_OPTIONS = {"select": {"type": "str"}, "instances": {"type": "dict", "required": True}}
LAYOUT_OPTIONS = {
    "variable": {"type": "str", "required": True},
    "entries": {"type": "list", "elements": "dict", "required": True, "options": ENTRY_OPTIONS},
}
OPTIONS = {
    "layouts": {"type": "list", "elements": "dict", "required": True, "options": LAYOUT_OPTIONS},
    "mig_strategy": SCAN_OPTIONS["mig_strategy"],
    "timeout": SCAN_OPTIONS["timeout"],
    "assume_idle": {"type": "bool", "default": False},
    **SELECTED_OPTION,
}


def run_task(params: dict[str, Any], check_mode: bool) -> ModuleResult:
    return dict(ensure_layouts(Host(), parse_layout_request(params), check_mode=check_mode))


def main() -> None:
    run_module(run_task, OPTIONS)


if __name__ == "__main__":
    main()
