#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: kubelet_socket_check
short_description: Check the kubelet's device plugin sockets
description:
  - Connects to the kubelet's registration socket and to each plugin's, and queries the kubelet's devices.
  - Fails unless the kubelet answers and has the counts in O(resources). It changes nothing, and calls no plugin's methods.
author: accel.k8s maintainers (!UNKNOWN)
extends_documentation_fragment: [accel.k8s._common, accel.k8s._common.root]
options:
  path:
    description: The kubelet's socket, or the directory that holds it.
    type: path
    default: /var/lib/kubelet/device-plugins/kubelet.sock
  resources:
    description: Resource names with the count of healthy devices to wait for.
    type: dict
    default: {}
  timeout:
    description: Seconds to wait for O(resources). Without those, the module checks once.
    type: float
    default: 60
"""

EXAMPLES = r"""
- name: Wait until the kubelet has eight GPUs
  accel.k8s.kubelet_socket_check:
    resources:
      nvidia.com/gpu: 8

- name: Check without failing
  accel.k8s.kubelet_socket_check:
  register: kubelet
  failed_when: false
"""

RETURN = r"""
state:
  description: The state of the kubelet's socket. Anything but V(live) fails the task.
  returned: always
  type: str
  choices: [live, stale, stopped, unresponsive, missing-socket, missing-directory]
socket:
  description: The socket that was tried.
  returned: always
  type: str
plugins:
  description: Each plugin socket's name, with V(live), V(stale) or V(unresponsive).
  returned: always
  type: dict
resources:
  description: Healthy devices that the kubelet has, counted by resource.
  returned: always
  type: dict
devices:
  description: Their ids, by resource.
  returned: always
  type: dict
source:
  description:
    - V(kubelet) when the devices come from its pod-resources API.
    - V(checkpoint) when that did not answer; the checkpoint can list a plugin that left up to five minutes ago.
  returned: always
  type: str
"""

from typing import Any

from ..module_utils._module import ROOT_OPTION, ModuleResult, run_module
from ..module_utils._host import Host
from ..module_utils._kubelet.kubelet import SOCKET
from ..module_utils._kubelet.socket_check import check_kubelet
from ..module_utils._model.settings import parse_resource_counts

OPTIONS = {
    **ROOT_OPTION,
    "path": {"type": "path", "default": SOCKET},
    "resources": {"type": "dict", "default": {}},
    "timeout": {"type": "float", "default": 60},
}


def run_task(params: dict[str, Any], _check_mode: bool) -> ModuleResult:
    expected_counts = parse_resource_counts(params["resources"])
    return {**check_kubelet(Host(params["root"]), params["path"], expected_counts, params["timeout"])}


def main() -> None:
    run_module(run_task, OPTIONS)


if __name__ == "__main__":
    main()
