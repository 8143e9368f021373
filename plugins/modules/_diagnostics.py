#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: _diagnostics
short_description: Collect a node's diagnostics archive (private)
description:
  - Private to this collection's roles. The module returns the archive, and the action plugin of the same name writes it
    on the controller. In check mode nothing is collected.
author: accel.k8s maintainers (!UNKNOWN)
extends_documentation_fragment: [accel.k8s._common, accel.k8s._common.root]
options:
  name:
    description: The archive's top directory. Set by the action plugin.
    type: str
    required: true
  facts:
    description: The facts of the last scan. Set by the action plugin.
    type: dict
    default: {}
  scan_error:
    description: Why the scan failed.
    type: str
  timeout:
    description: Seconds that all commands and reads may take.
    type: int
    required: true
  max_size_mib:
    description: The limit on the collected content, before compression.
    type: int
    required: true
  days:
    description: The age of the oldest journal records.
    type: int
    required: true
"""

EXAMPLES = r"""
- name: Collect the archive
  accel.k8s._diagnostics:
    timeout: 300
    max_size_mib: 50
    days: 7
"""

import base64
from typing import Any

from ..module_utils._module import ROOT_OPTION, ModuleResult, run_module
from ..module_utils._diagnostics.archive import ArchiveRequest, build_archive
from ..module_utils._host import Host

REQUEST_OPTIONS = {
    "name": {"type": "str", "required": True},
    "facts": {"type": "dict", "default": {}},
    "scan_error": {"type": "str"},
    "timeout": {"type": "int", "required": True},
    "max_size_mib": {"type": "int", "required": True},
    "days": {"type": "int", "required": True},
}
OPTIONS = {**ROOT_OPTION, **REQUEST_OPTIONS}


def run_task(params: dict[str, Any], check_mode: bool) -> ModuleResult:
    request = ArchiveRequest(**{name: params[name] for name in REQUEST_OPTIONS})
    if check_mode:
        return {"content": None}
    archive = build_archive(Host(params["root"]), request)
    return {"content": base64.b64encode(archive.content).decode(), "incomplete": archive.incomplete_sources}


def main() -> None:
    run_module(run_task, OPTIONS)


if __name__ == "__main__":
    main()
