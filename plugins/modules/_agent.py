#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: _agent
short_description: Install or remove accel-agent (private)
description: Private to this collection's roles. The action plugin of the same name packs the program.
author: accel.k8s maintainers (!UNKNOWN)
extends_documentation_fragment: [accel.k8s._common, accel.k8s._common.diff]
options:
  state:
    description: V(absent) removes the agent and its files. Files that running pods need stay until those pods have ended.
    type: str
    choices: [present, absent]
    default: present
  provider_changed:
    description: For V(absent). Another plugin replaces the agent, so keep the CDI specs, the C(/dev/char) links and the recorded card counts.
    type: bool
    default: false
  preflight:
    description: For V(present). Change nothing, and return as C(pending) the changes that need a drained node.
    type: bool
    default: false
  settings:
    description: The C(settings) that M(accel.k8s.device_scan) returned. Required for V(present).
    type: dict
  health_interval:
    description: Seconds between queries to the vendor's tool.
    type: float
    default: 30
  tool_failure_timeout:
    description: Seconds for which a vendor's tool may keep failing before its devices are unhealthy.
    type: float
    default: 600
  feature_file:
    description: C(labels) and C(rules), if the agent is to write a feature file.
    type: dict
  node:
    description: Set this if the agent is to publish on its Node.
    type: dict
    suboptions:
      name:
        description: The Node's name.
        type: str
        required: true
      kubeconfig:
        description: V(kubelet), an absolute path on the node, or V(none), which is the same as omitting O(node).
        type: str
        required: true
  metrics:
    description: Set this if the agent is to serve metrics.
    type: dict
    suboptions:
      address:
        description: The IP address. Empty means all.
        type: str
        required: true
      port:
        description: The port.
        type: int
        required: true
      interval:
        description: Seconds between samples.
        type: float
        required: true
  service:
    description: Run the agent as a systemd service. Otherwise only its files are installed, for a pod to run.
    type: bool
    default: true
  wait_timeout:
    description: Seconds to wait until the kubelet has the devices from the service.
    type: float
    default: 90
  digest:
    description: The program's SHA-256. Set by the action plugin.
    type: str
  program:
    description: The program, compressed and in Base64. Set by the action plugin.
    type: str
"""

EXAMPLES = r"""
- name: Run the agent
  accel.k8s._agent:
    settings: "{{ ansible_facts.accel.settings }}"

- name: Remove the agent
  accel.k8s._agent:
    state: absent
"""

import base64
import zlib
from typing import Any

from ..module_utils._module import ModuleResult, run_module
from ..module_utils._agent import installation
from ..module_utils._agent.files import StoredConfig
from ..module_utils._agent.guards import list_blocked_changes
from ..module_utils._agent.options import CONFIG_OPTIONS
from ..module_utils._agent.removal import remove_agent
from ..module_utils._errors import AccelError
from ..module_utils._host import Host
from ..module_utils._kubelet.kubelet import SOCKET
from ..module_utils._kubelet.socket_check import check_kubelet

OPTIONS = {
    **CONFIG_OPTIONS,
    "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
    "provider_changed": {"type": "bool", "default": False},
    "preflight": {"type": "bool", "default": False},
    "service": {"type": "bool", "default": True},
    "wait_timeout": {"type": "float", "default": 90},
    "digest": {"type": "str"},
    "program": {"type": "str"},
}


def run_task(params: dict[str, Any], check_mode: bool) -> ModuleResult:
    if params["state"] == "absent":
        return {**remove_agent(Host(), provider_changed=params["provider_changed"], check_mode=check_mode)}
    if params["preflight"]:
        return {"pending": list_blocked_changes(Host(), params["settings"])}
    return install_agent(Host(), params, check_mode)


def install_agent(host: Host, params: dict[str, Any], check_mode: bool) -> ModuleResult:
    request = installation.InstallRequest(StoredConfig.from_dict(params), params["digest"], params["service"])
    installed_digest = installation.read_program_digest(host)
    if check_mode:
        return {**installation.plan_install(host, request, installed_digest).to_result()}
    if request.as_service:
        installation.reject_daemonset_node(host)
    if installed_digest != request.program_digest and not params["program"]:
        return {"needs_program": True}
    plan = installation.plan_install(host, request, installed_digest)
    installation.apply_install(host, plan, params["program"] and zlib.decompress(base64.b64decode(params["program"])))
    try:
        if request.as_service:
            check_kubelet(host, SOCKET, plan.resources, params["wait_timeout"])
    except AccelError as error:
        return {**plan.to_result(), "failure": str(error)}
    return {**plan.to_result()}


def main() -> None:
    run_module(run_task, OPTIONS, required_if=[("state", "present", ["settings"])])


if __name__ == "__main__":
    main()
