#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: _gpu_operator
short_description: Install, upgrade or remove the GPU Operator (private)
description: Private to this collection's roles.
author: accel.k8s maintainers (!UNKNOWN)
extends_documentation_fragment: [accel.k8s._common, accel.k8s._common.diff, accel.k8s._common.cluster]
options:
  nodes:
    description: For each host, its C(node), whether it C(has_driver), its C(toolkit_environment), and the C(operator) settings.
    type: list
    elements: dict
    required: true
"""

EXAMPLES = r"""
- name: Remove the operator
  accel.k8s._gpu_operator:
    nodes: [{node: gpu-1, operator: {state: absent, namespace: gpu-operator, helm: helm, timeout: 300}}]
"""

from typing import Any

from ..module_utils._module import ModuleResult, run_module
from ..module_utils._errors import AccelError
from ..module_utils._gpu_operator.installation import install_operator
from ..module_utils._gpu_operator.removal import OperatorRemoval
from ..module_utils._gpu_operator.settings import OPERATOR_OPTIONS, OperatorRequest, OperatorSettings
from ..module_utils._kube.client import CONNECTION_OPTIONS, Client
from ..module_utils._kube.helm import Helm
from ..module_utils._kube.nodes import NodeResult, summarize_results
from ..module_utils._kube.objects import ClusterChanges

ENTRY_OPTIONS = {
    "node": {"type": "str", "required": True},
    "has_driver": {"type": "bool"},
    "toolkit_environment": {"type": "dict"},
    "operator": {"type": "dict", "required": True, "options": OPERATOR_OPTIONS},
}
OPTIONS = {
    **CONNECTION_OPTIONS,
    "nodes": {"type": "list", "elements": "dict", "required": True, "options": ENTRY_OPTIONS},
}


def parse_shared_settings(entries: list[dict[str, Any]]) -> OperatorSettings:
    """Return the operator's settings, which must be equal in all `entries`."""
    options = entries[0]["operator"]
    for name, value in options.items():
        if any(entry["operator"][name] != value for entry in entries):
            raise AccelError(f"a cluster has one GPU Operator, and its hosts differ in {name}. Give them one value.")
    return OperatorSettings.from_dict(options)


def run_task(params: dict[str, Any], check_mode: bool) -> ModuleResult:
    client, settings = Client(params), parse_shared_settings(params["nodes"])
    requests = [OperatorRequest.from_dict(entry) for entry in params["nodes"]]
    changes = ClusterChanges(client, check_mode=check_mode)
    helm = Helm(changes, settings.helm_executable, settings.timeout)
    failures, warnings = {}, []
    if settings.state == "present":
        failures = install_operator(helm, settings, requests)
    elif settings.state == "absent":
        warnings = OperatorRemoval(helm, settings, {request.node for request in requests}).remove_operator()
    results = {request.node: NodeResult(changed=bool(changes.diffs), failed=False) for request in requests}
    results[requests[0].node].update({"diff": changes.diffs, "warnings": warnings})
    for name, message in failures.items():
        results[name].update({"failed": True, "msg": message})
    return summarize_results(client, results)


def main() -> None:
    run_module(run_task, OPTIONS)


if __name__ == "__main__":
    main()
