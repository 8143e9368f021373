#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: _daemonset_host
short_description: Plan a node's DaemonSets, and maintain stack.json (private)
description: Private to this collection's roles.
author: accel.k8s maintainers (!UNKNOWN)
extends_documentation_fragment: [accel.k8s._common, accel.k8s._common.diff, accel.k8s._common.root]
options:
  state:
    description: V(unlabeled) removes the feature files, and V(absent) removes all files that the pods left.
    type: str
    choices: [present, unlabeled, absent]
    default: present
  settings:
    description: The C(settings) that M(accel.k8s.device_scan) returned.
    type: dict
  deployment:
    description: The C(provider), and the variables that select images and components.
    type: dict
  allow_runtime_class:
    description: Accept that workload pods must name a RuntimeClass.
    type: bool
    default: false
  assume_cdi:
    description: Assume that the runtime has CDI, because the toolkit role enables it before the rollout.
    type: bool
    default: false
  rolled_out:
    description: Whether the planned pods are known to be running.
    type: bool
    default: false
  report_blocking_pods:
    description: In check mode, return the pods that block the change as C(blocking_pods), and do not fail for them.
    type: bool
    default: false
  labels:
    description: The user's own labels and rules.
    type: dict
    default: {}
  agent_only:
    description: The variables that only the agent supports, each with whether it is set.
    type: dict
    default: {}
"""

EXAMPLES = r"""
- name: Plan the vendors' plugins
  accel.k8s._daemonset_host:
    settings: "{{ ansible_facts.accel.settings }}"
    deployment: {provider: vendor}
"""

from typing import Any

from ..module_utils._module import ROOT_OPTION, ModuleResult, run_module
from ..module_utils._daemonsets.host import HostRequest, clean_host, prepare_host, remove_feature_files
from ..module_utils._daemonsets.images import DEPLOYMENT_OPTIONS
from ..module_utils._host import Host

OPTIONS = {
    **ROOT_OPTION,
    "state": {"type": "str", "choices": ["present", "unlabeled", "absent"], "default": "present"},
    "settings": {"type": "dict"},
    "deployment": {"type": "dict", "options": DEPLOYMENT_OPTIONS},
    **{name: {"type": "bool", "default": False} for name in ("allow_runtime_class", "assume_cdi", "rolled_out")},
    "report_blocking_pods": {"type": "bool", "default": False},
    **{name: {"type": "dict", "default": {}} for name in ("labels", "agent_only")},
}


def run_task(params: dict[str, Any], check_mode: bool) -> ModuleResult:
    host = Host(params["root"])
    if params["state"] == "present":
        return {**prepare_host(host, HostRequest.from_dict(params), check_mode=check_mode)}
    if params["state"] == "unlabeled":
        return {**remove_feature_files(host, check_mode=check_mode)}
    return {**clean_host(host, check_mode=check_mode)}


def main() -> None:
    run_module(run_task, OPTIONS)


if __name__ == "__main__":
    main()
