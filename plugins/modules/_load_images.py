#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: _load_images
short_description: Load image archives onto a node (private)
description: Private to this collection's roles. The action plugin of the same name finds and uploads them.
author: accel.k8s maintainers (!UNKNOWN)
extends_documentation_fragment: [accel.k8s._common]
options:
  references:
    description: The images that the node needs. Without O(upload), those that it lacks are returned as C(missing).
    type: list
    elements: str
    required: true
  directory:
    description: Where the archives are on the controller.
    type: path
  upload:
    description: The path of one uploaded archive. Set by the action plugin.
    type: path
"""

EXAMPLES = r"""
- name: Load the agent's image
  accel.k8s._load_images:
    directory: /srv/images
    references: [docker.io/library/busybox:1.37.0]
"""

from typing import Any

from ..module_utils._module import ModuleResult, run_module
from ..module_utils._host import Host
from ..module_utils._runtime import image_store

OPTIONS = {
    "references": {"type": "list", "elements": "str", "required": True},
    "directory": {"type": "path"},
    "upload": {"type": "path"},
}


def run_task(params: dict[str, Any], _check_mode: bool) -> ModuleResult:
    if not params["upload"]:
        return {"missing": image_store.find_missing_images(Host(), params["references"])}
    image_store.load_image_archive(Host(), params["upload"], params["references"])
    return {"changed": True}


def main() -> None:
    run_module(run_task, OPTIONS)


if __name__ == "__main__":
    main()
