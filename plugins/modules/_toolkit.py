#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: _toolkit
short_description: Inspect, install, upgrade or remove the vendors' container toolkits (private)
description: Private to this collection's roles. It never edits the container runtime's config.
author: accel.k8s maintainers (!UNKNOWN)
extends_documentation_fragment: [accel.k8s._common, accel.k8s._common.uploads]
options:
  operation:
    description:
      - V(inspect) only compares the toolkits with the inventory.
      - V(install) installs and pins the missing toolkits, and warns about an installed one that differs.
      - V(plan_upgrade) fails for what would stop V(upgrade), and installs nothing. In check mode it contacts no package source.
      - V(download) downloads and verifies what V(install) needs, so that it needs no network. In check mode it only resolves the packages.
      - V(upgrade) replaces the toolkits that differ.
      - V(remove) removes what this module added, for all vendors.
    type: str
    choices: [inspect, install, plan_upgrade, download, upgrade, remove]
    required: true
  vendors:
    description: The vendors whose toolkits to handle.
    type: list
    elements: str
    default: []
  family:
    description: The family of the node's distribution, from the scan.
    type: str
    required: true
  packages:
    description: C(accel_toolkit_packages).
    type: dict
    default: {}
  files:
    description: C(accel_toolkit_files).
    type: dict
    default: {}
  versions:
    description: By vendor, the version of its default packages. The action plugin reads them from the vendors' variables.
    type: dict
    default: {}
  repository:
    description: C(accel_toolkit_repository).
    type: dict
    default: {}
  repository_pending:
    description:
      - The driver's installation adds a repository, which check mode has not done.
      - Without O(repository), check mode then does not resolve the packages, which may come from there.
    type: bool
    default: false
  include_upgrades:
    description: With O(operation=download), also download the toolkits that differ, and do not warn about them.
    type: bool
    default: false
  accept_eula:
    description: C(accel_toolkit_accept_eula).
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Install NVIDIA's toolkit from the node's repositories
  accel.k8s._toolkit:
    operation: install
    vendors: [nvidia]
    family: Debian
"""

RETURN = r"""
change:
  description: What was done to packages, as a sentence. Empty if nothing was.
  returned: success
  type: str
is_server:
  description: Whether the service that runs containerd also runs the control plane.
  returned: success
  type: bool
pending:
  description: The changes that O(operation=upgrade) makes, as entries of an upgrade's plan.
  returned: success
  type: list
  elements: dict
toolkits:
  description:
    - For each C(vendor), the status before the operation, with C(is_missing) and the C(change) that an upgrade would make.
    - C(is_managed) is true if this collection installed the toolkit, and C(is_modified) if it installed or configured it.
  returned: success
  type: list
  elements: dict
"""

from typing import Any, get_args

from ..module_utils._module import ModuleResult, run_module
from ..module_utils._host import Host
from ..module_utils._packages.artifacts import ArtifactFetcher, UploadsNeededError
from ..module_utils._packages.recorder import ChangeRecorder
from ..module_utils._toolkit.manager import Operation, ToolkitManager, ToolkitRequest, is_embedded_server

OPTIONS: dict[str, Any] = {
    "operation": {"type": "str", "choices": list(get_args(Operation)), "required": True},
    "vendors": {"type": "list", "elements": "str", "default": []},
    "family": {"type": "str", "required": True},
    "packages": {"type": "dict", "default": {}},
    "files": {"type": "dict", "default": {}},
    "versions": {"type": "dict", "default": {}},
    "repository": {"type": "dict", "default": {}},
    "repository_pending": {"type": "bool", "default": False},
    "include_upgrades": {"type": "bool", "default": False},
    "accept_eula": {"type": "bool", "default": False},
    "uploads": {"type": "dict", "default": {}},
}


def run_task(params: dict[str, Any], check_mode: bool) -> ModuleResult:
    host, request = Host(), ToolkitRequest.from_params(params)
    recorder = ChangeRecorder(host, check_mode)
    try:
        with ArtifactFetcher(params["uploads"]) as fetcher:
            manager = ToolkitManager(request, recorder, fetcher)
            manager.run_operation()
    except UploadsNeededError as error:
        return {"needs_uploads": error.sources}
    return {
        **recorder.to_result(),
        "toolkits": manager.statuses,
        "pending": manager.pending_changes,
        "is_server": is_embedded_server(host),
    }


def main() -> None:
    run_module(run_task, OPTIONS)


if __name__ == "__main__":
    main()
