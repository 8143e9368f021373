#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: _cluster_call
short_description: Run a cluster module once for many hosts (private)
description: Private to this collection's roles. Implemented by the action plugin of the same name.
author: accel.k8s maintainers (!UNKNOWN)
extends_documentation_fragment: [accel.k8s._common]
options:
  module:
    description: One of this collection's modules that take C(nodes).
    type: str
    required: true
  arguments:
    description: Its options.
    type: dict
    required: true
"""

EXAMPLES = r"""
- name: Find two Nodes
  accel.k8s._cluster_call:
    module: _node_info
    arguments:
      nodes: [{node: gpu-1}, {node: gpu-2}]
"""
