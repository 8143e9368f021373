#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: _build_image
short_description: Build an image once, and push or save it (private)
description: Private to this collection's roles. The action plugin of the same name fetches the archive.
author: accel.k8s maintainers (!UNKNOWN)
extends_documentation_fragment: [accel.k8s._common]
options:
  reference:
    description: The image's full reference.
    type: str
    required: true
  context:
    description: The build context directory.
    type: path
    required: true
  dockerfile:
    description: Its Dockerfile.
    type: str
    default: Dockerfile
  builder:
    description: The build tool.
    type: str
    choices: [docker, podman]
    required: true
  archives:
    description: The controller's directory of archives. If it is empty, the image is pushed.
    type: str
  save_as:
    description: Where to save the image on this host. Set by the action plugin.
    type: path
"""

EXAMPLES = r"""
- name: Build and push Enflame's plugin
  accel.k8s._build_image:
    reference: registry.example.com/enflame/k8s-device-plugin:v2.0.0
    context: /srv/k8s-device-plugin
    builder: docker
    archives: ""
"""

from typing import Any

from ..module_utils._module import ModuleResult, run_module
from ..module_utils._artifacts.image_build import BuildRequest, build_image
from ..module_utils._host import Host

OPTIONS = {
    "reference": {"type": "str", "required": True},
    "context": {"type": "path", "required": True},
    "dockerfile": {"type": "str", "default": "Dockerfile"},
    "builder": {"type": "str", "choices": ["docker", "podman"], "required": True},
    "archives": {"type": "str"},
    "save_as": {"type": "path"},
}


def run_task(params: dict[str, Any], check_mode: bool) -> ModuleResult:
    return {"changed": build_image(Host(), BuildRequest.from_dict(params), check_mode=check_mode)}


def main() -> None:
    run_module(run_task, OPTIONS)


if __name__ == "__main__":
    main()
