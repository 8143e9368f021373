#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: _report_status
short_description: Show every Node of the cluster in a table and a page (private)
description:
  - Private to this collection's roles. Implemented by the action plugin of the same name.
  - It returns C(failure) if a Node has an error. It does not fail then, because Ansible discards a failed task's statistics.
author: accel.k8s maintainers (!UNKNOWN)
extends_documentation_fragment: [accel.k8s._common]
options:
  accept:
    description: The problem codes to show as warnings.
    type: list
    elements: str
    required: true
  write_page:
    description: Write the HTML report to C(accel_report_path), or return it as C(page) if C(accel_report_host) is set.
    type: bool
    required: true
"""

EXAMPLES = r"""
- name: Report on all Nodes
  accel.k8s._report_status:
    accept: []
    write_page: true
  delegate_to: localhost
"""
