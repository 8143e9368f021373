#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: _verify_host
short_description: Verify a host's devices from the PCI bus to the kubelet (private)
description:
  - Private to this collection's roles. It changes nothing.
  - Its action plugin adds the options of M(accel.k8s.device_scan), from the C(accel_*) variables of the same names.
author: accel.k8s maintainers (!UNKNOWN)
extends_documentation_fragment: [accel.k8s._common, accel.k8s._common.root]
options:
  provider:
    description: The value of C(accel_provider).
    type: str
    required: true
  wait:
    description: Seconds to wait for the kubelet to have the devices.
    type: float
    default: 0
  accept:
    description: Problem codes that count as warnings.
    type: list
    elements: str
    default: []
  accept_not_ready:
    description: Add C(node-not-ready) to O(accept). Handled by the action plugin.
    type: bool
  reuse_scan:
    description: Use C(ansible_facts.accel) instead of running the module. Handled by the action plugin.
    type: bool
  request_id:
    description: The id of O(request). Handled by the action plugin.
    type: str
  request:
    description: The request for the following cluster call, without C(facts). Handled by the action plugin.
    type: dict
"""

EXAMPLES = r"""
- name: Verify the host
  accel.k8s._verify_host:
    provider: agent
"""

from typing import Any

from ..module_utils._module import ROOT_OPTION, ModuleResult, run_module
from ..module_utils._host import Host
from ..module_utils._model.selection import SELECTED_OPTION
from ..module_utils._scan.options import SCAN_OPTIONS
from ..module_utils._scan.scan import build_selection_request
from ..module_utils._verify.host import HostVerificationRequest, verify_host

OPTIONS = {
    **ROOT_OPTION,
    **SCAN_OPTIONS,
    **SELECTED_OPTION,
    "provider": {"type": "str", "required": True},
    "wait": {"type": "float", "default": 0},
    "accept": {"type": "list", "elements": "str", "default": []},
}


def run_task(params: dict[str, Any], _check_mode: bool) -> ModuleResult:
    host, request = Host(params["root"]), HostVerificationRequest.from_dict(params)
    return build_selection_request(host, request.scan_settings) or {"facts": verify_host(host, request)}


def main() -> None:
    run_module(run_task, OPTIONS)


if __name__ == "__main__":
    main()
