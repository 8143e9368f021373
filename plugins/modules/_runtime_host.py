#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: _runtime_host
short_description: Read and write a container runtime's config on the node (private)
description: Private to M(accel.k8s.runtime_config) and the actions like it.
author: accel.k8s maintainers (!UNKNOWN)
extends_documentation_fragment: [accel.k8s._common, accel.k8s._common.root]
options:
  runtime:
    description: As for M(accel.k8s.runtime_config).
    type: str
    default: auto
  path:
    description: As for M(accel.k8s.runtime_config).
    type: str
  inspect:
    description: Describe the runtime, and return its config too.
    type: bool
    default: false
  binary:
    description: An executable to look for.
    type: str
  handler:
    description: A handler whose running pods to list.
    type: str
  read:
    description: Paths and globs to return.
    type: list
    elements: str
    default: []
  changes:
    description: Files to write, each with its text before and after.
    type: list
    elements: dict
  expected_state:
    description: What the runtime must report for its new config. Without it, the files are only written.
    type: dict
  restart:
    description: Restart or reload the daemon.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Read a config
  accel.k8s._runtime_host:
    read: [/etc/containerd/config.toml]
"""

from typing import Any

from ..module_utils._module import ROOT_OPTION, ModuleResult, run_module
from ..module_utils._host import Host
from ..module_utils._runtime import daemon_config, engines

OPTIONS = {
    "runtime": {"type": "str", "default": "auto"},
    "path": {"type": "str"},
    "inspect": {"type": "bool", "default": False},
    "binary": {"type": "str"},
    "handler": {"type": "str"},
    "read": {"type": "list", "elements": "str", "default": []},
    "changes": {"type": "list", "elements": "dict"},
    "expected_state": {"type": "dict"},
    "restart": {"type": "bool", "default": False},
}


def run_task(params: dict[str, Any], check_mode: bool) -> ModuleResult:
    host = Host(params["root"])
    engine = engines.find_engine(host, params["runtime"], params["path"])
    if params["changes"] is not None and not check_mode:
        changes = list(map(daemon_config.deserialize_change, params["changes"]))
        if params["expected_state"]:
            daemon_config.apply_config(host, engine, changes, params["expected_state"], restart=params["restart"])
        else:
            daemon_config.write_files(host, changes)
        return {"changed": True}
    if not params["inspect"]:
        return {"files": daemon_config.read_files(host, params["read"])}
    node = daemon_config.describe_runtime(
        host, engine, params["path"], binary=params["binary"], handler=params["handler"]
    )
    return {"node": node, "files": daemon_config.read_files(host, [*params["read"], engine.config])}


def main() -> None:
    run_module(run_task, {**ROOT_OPTION, **OPTIONS})


if __name__ == "__main__":
    main()
