#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: node_labels
short_description: Manage labels and taints on Kubernetes Nodes
description:
  - Sets labels and taints on one Node or on many, and records them as managed in the annotation C(accel.node/owned).
  - It changes and removes only what it recorded. An unmanaged label is reported and left unchanged.
  - It never creates a Node. If one Node fails, the others are still processed, and the task then fails.
author: accel.k8s maintainers (!UNKNOWN)
extends_documentation_fragment: [accel.k8s._common, accel.k8s._common.diff, accel.k8s._common.cluster]
options:
  node:
    description:
      - The Node's name; or its host name, short name or address, if exactly one Node has that.
      - With O(facts), the Node that has the host's machine and boot ids is taken, whatever its name, and no other.
    type: str
  labels:
    description: Labels to set. They override those from O(facts) and O(rules). A null value removes a label.
    type: dict
    default: {}
  facts:
    description:
      - The node's C(ansible_facts.accel) from M(accel.k8s.device_scan), whose labels are set.
      - If that scan was not complete, nothing is removed.
    type: dict
  rules:
    description: Label keys, each with a JMESPath expression over O(facts) for its value. A null result gives no label.
    type: dict
    default: {}
  taints:
    description: Taints to set. With O(facts), only a node that has devices gets them. If omitted, taints are unchanged.
    type: list
    elements: dict
    suboptions: &taint
      key:
        description: The taint's key.
        type: str
        required: true
      value:
        description: Its value, under the same rules as a label's.
        type: raw
      effect:
        description: Its effect.
        type: str
        choices: [NoSchedule, PreferNoSchedule, NoExecute]
        default: NoSchedule
  take_over:
    description: Label keys, and taints as C(key:effect), to manage even if someone else set them.
    type: list
    elements: str
    default: []
  feature_file:
    description: Omit the labels that the agent's feature file carries to Node Feature Discovery.
    type: bool
    default: false
  agent:
    description:
      - Have the node's agent update these labels when the hardware changes, and restore them when the Node registers again.
      - It needs O(facts), and records the inputs in the annotation C(accel.node/label-template). Only one O(group) of a Node can use it.
    type: bool
    default: false
  nodes:
    description: Several Nodes in one call, instead of O(node). The top-level options are the defaults of each entry.
    type: list
    elements: dict
    suboptions:
      node:
        description: See O(node).
        type: str
        required: true
        aliases: [name]
      labels:
        description: See O(labels).
        type: dict
      facts:
        description: See O(facts).
        type: dict
      rules:
        description: See O(rules).
        type: dict
      taints:
        description: See O(taints).
        type: list
        elements: dict
        suboptions: *taint
      take_over:
        description: See O(take_over).
        type: list
        elements: str
      feature_file:
        description: See O(feature_file).
        type: bool
      agent:
        description: See O(agent).
        type: bool
  state:
    description: V(absent) removes the given labels and taints, or with none given, all that are recorded as managed.
    type: str
    choices: [present, absent]
    default: present
  group:
    description:
      - A name for the labels of this call. The gfd role uses V(gfd), so that another call does not prune its labels.
      - If omitted, it is V(default), and O(state=absent) covers every group.
    type: str
  prune:
    description: Remove what an earlier call set in this O(group) and this one does not. A call with no labels prunes nothing.
    type: bool
    default: true
"""

EXAMPLES = r"""
- name: Label one Node
  accel.k8s.node_labels:
    node: gpu-1
    labels:
      example.com/rack: r12

- name: Label a Node from its scan, with a custom rule
  accel.k8s.node_labels:
    node: "{{ inventory_hostname }}"
    facts: "{{ ansible_facts.accel }}"
    rules:
      example.com/large: "min(devices[].memory_mib) > `40000`"
  delegate_to: localhost

- name: Remove all managed labels and taints from two Nodes
  accel.k8s.node_labels:
    nodes: [{node: gpu-1}, {node: gpu-2}]
    state: absent
"""

RETURN = r"""
nodes:
  description:
    - By each O(node) as given, the Node's C(name), C(changed), the labels C(set) and C(removed), and the C(conflicts)
      that were left; or C(failed) and a C(msg).
  returned: when the cluster was reached
  type: dict
  sample: {gpu-1: {name: gpu-1, changed: true, failed: false, set: {example.com/rack: r12}, removed: [], conflicts: {}}}
"""

from typing import Any

from ..module_utils._module import ModuleResult, run_module
from ..module_utils._kube.client import CONNECTION_OPTIONS, Client
from ..module_utils._kube.label_ownership import LabelRequest, LabelResult, reconcile_labels
from ..module_utils._kube.node_resolver import NodeResolver
from ..module_utils._kube.nodes import run_for_nodes, summarize_results
from ..module_utils._node_metadata.label_plan import ALL_GROUPS, LabelPolicy
from ..module_utils._registry.spec import TIMESTAMP_LABELS

TAINT_OPTIONS = {
    "key": {"type": "str", "required": True, "no_log": False},
    "value": {"type": "raw"},
    "effect": {"type": "str", "choices": ["NoSchedule", "PreferNoSchedule", "NoExecute"], "default": "NoSchedule"},
}
PER_NODE_OPTIONS: dict[str, dict[str, Any]] = {
    "labels": {"type": "dict", "default": {}},
    "facts": {"type": "dict"},
    "rules": {"type": "dict", "default": {}},
    "taints": {"type": "list", "elements": "dict", "options": TAINT_OPTIONS},
    "take_over": {"type": "list", "elements": "str", "default": []},
    "feature_file": {"type": "bool", "default": False},
    "agent": {"type": "bool", "default": False},
}
ENTRY_OPTIONS = {
    "node": {"type": "str", "required": True, "aliases": ["name"]},
    **{
        name: {key: value for key, value in spec.items() if key != "default"} for name, spec in PER_NODE_OPTIONS.items()
    },
}
OPTIONS = {
    **CONNECTION_OPTIONS,
    "node": {"type": "str"},
    **PER_NODE_OPTIONS,
    "nodes": {"type": "list", "elements": "dict", "options": ENTRY_OPTIONS},
    "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
    "group": {"type": "str"},
    "prune": {"type": "bool", "default": True},
}


def parse_requests(params: dict[str, Any]) -> list[LabelRequest]:
    """Return a request for each entry of `nodes`, or for `node`. The top-level options are each entry's defaults."""
    entries = params["nodes"] if params["nodes"] is not None else [{"node": params["node"]}]
    defaults = {name: params[name] for name in PER_NODE_OPTIONS}
    return [
        LabelRequest.from_dict(defaults | {name: value for name, value in entry.items() if value is not None})
        for entry in entries
    ]


def run_task(params: dict[str, Any], check_mode: bool) -> ModuleResult:
    client, requests = Client(params), parse_requests(params)
    group = params["group"] or (ALL_GROUPS if params["state"] == "absent" else "default")
    policy = LabelPolicy(params["state"], group, params["prune"], TIMESTAMP_LABELS)
    resolver = NodeResolver(client, requests)

    def label_node(request: LabelRequest) -> LabelResult:
        return reconcile_labels(client, resolver.find_node(request), request, policy, check_mode=check_mode)

    return summarize_results(client, run_for_nodes(requests, label_node))


def main() -> None:
    run_module(run_task, OPTIONS, mutually_exclusive=[("node", "nodes")], required_one_of=[("node", "nodes")])


if __name__ == "__main__":
    main()
