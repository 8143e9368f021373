#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: device_scan
short_description: Find a node's accelerators
description:
  - Lists a node's accelerators, with or without their driver, and the resources, labels and problems derived from them.
  - Reads sysfs and procfs first, then runs the vendor's tool with a timeout. It changes nothing.
  - A fault of the hardware or of a tool is returned in C(problems), and does not fail the task.
author: accel.k8s maintainers (!UNKNOWN)
extends_documentation_fragment: [accel.k8s._common, accel.k8s._common.root]
options:
  vendors:
    description:
      - Scan only for these vendors, such as V(nvidia) or V(amd). By default, all that docs/vendors.md lists are scanned.
      - O(custom) applies in any case; V(custom) alone turns every built-in vendor off.
    type: list
    elements: str
  custom:
    description:
      - Devices defined by a pattern. A definition takes precedence over a built-in vendor, and over later definitions.
      - A device taken from a built-in vendor keeps that vendor's health checks, control nodes and driver files.
    type: list
    elements: dict
    default: []
    suboptions:
      resource:
        description: The resource name, such as V(mlu100.com/i915).
        type: str
        required: true
      match:
        description: A regular expression that matches the whole name of a device node, with or without C(/dev/). Each match is one device.
        type: str
        required: true
      shared:
        description: Device nodes that every container gets along with a device.
        type: list
        elements: str
        default: []
      mounts:
        description: Paths that are mounted read-only in the container, as V(/path) or V(/host/path:/container/path).
        type: list
        elements: str
        default: []
      env:
        description: Environment variables that are set in the container.
        type: dict
        default: {}
  expect:
    description:
      - Resource names with the count that the node should have. Any other count is the problem C(count-mismatch).
      - A count that is met also replaces the maximum count recorded for the node.
    type: dict
    default: {}
  timeout:
    description: Seconds that a vendor's tools may take in total. One read of sysfs or procfs may take a third of it.
    type: float
    default: 30
  mig_strategy:
    description:
      - How NVIDIA MIG instances are advertised. V(none) advertises physical GPUs, V(single) each instance as
        C(nvidia.com/gpu), and V(mixed) as C(nvidia.com/mig-<profile>).
    type: str
    choices: [none, single, mixed]
    default: none
  mixed_insertion:
    description: Advertise Ascend 310P cards by product, as C(huawei.com/Ascend310P-IPro), C(-V) and C(-VPro).
    type: bool
    default: false
  resource_names:
    description: Maps a vendor's resource name to the name under which it is advertised.
    type: dict
    default: {}
  sharing:
    description:
      - Devices that are advertised several times, or under another name. The first entry that matches a device applies.
    type: list
    elements: dict
    default: []
    suboptions:
      resource:
        description: The resource to which the entry applies, after O(resource_names).
        type: str
        required: true
      select:
        description:
          - A JMESPath condition on a device's C(id), C(vendor), C(model), C(memory_mib), C(pci), C(numa), C(driver) and C(parent).
          - It is evaluated on the controller, which needs the C(jmespath) library for it.
        type: str
      replicas:
        description: How many times each device is advertised, from 2 to 1024. Optional with O(sharing[].select) or O(sharing[].rename).
        type: int
      rename:
        description: Advertise the devices under this name, such as V(nvidia.com/gpu.shared).
        type: str
      strategy:
        description: With V(time-slicing) pods share a device with no limit on memory. V(mps) runs them concurrently on an NVIDIA card, within limits.
        type: str
        choices: [time-slicing, mps]
        default: time-slicing
      memory_mib:
        description: Under MPS, the memory that each client may allocate. By default the card's, divided by the replicas.
        type: int
      thread_percentage:
        description: Under MPS, the share of the card's threads that each client may use. By default 100 divided by the replicas.
        type: int
  selected:
    description: The devices that match each O(sharing[].select). The module's action plugin sets it; do not set it.
    type: dict
  pci_labels:
    description: Add Node Feature Discovery's C(pci-*.present) labels. A GPU Operator in the cluster acts on them.
    type: bool
    default: false
  xid_ignore:
    description: Xid and SXid numbers that never make a device unhealthy.
    type: list
    elements: str
    default: []
  xid_fatal:
    description: Xid and SXid numbers that make a device unhealthy, in addition to those that need a reset or a reboot.
    type: list
    elements: str
    default: []
  disabled_devices:
    description:
      - Devices to take out of service. They are unhealthy, with the warning C(device-disabled).
      - They still count for O(expect).
    type: list
    elements: dict
    default: []
    suboptions:
      device:
        description: A device's id, or a card's PCI address in quotes.
        type: raw
        required: true
      reason:
        description: Why the device is disabled, in at most 200 characters.
        type: str
        required: true
"""

EXAMPLES = r"""
- name: Scan for every vendor
  accel.k8s.device_scan:

- name: Scan with a custom device and an expected count
  accel.k8s.device_scan:
    custom:
      - resource: mlu100.com/i915
        match: ^cambricon_c10Dev[0-9]+$
    expect:
      mlu100.com/i915: 4
"""

RETURN = r"""
ansible_facts:
  description: The facts. A value that is unknown or does not apply is null.
  type: complex
  returned: success
  contains:
    accel:
      description: The result of the scan.
      type: dict
      contains:
        devices:
          description: One entry for each schedulable device, and for each card that is present but unusable.
          type: list
          elements: dict
          contains:
            id:
              description: The id that the kubelet gets, such as a UUID or a PCI address.
              type: str
              sample: GPU-5a3b6c1e-0d2f-4e7a-9b8c-1f2e3d4c5b6a
            vendor:
              description: The vendor's name, or V(custom) for a device that O(custom) defines.
              type: str
              sample: nvidia
            maker:
              description: For a custom device, the built-in vendor that discovered it.
              type: str
            resource:
              description: The resource name under which the device is advertised.
              type: str
              sample: nvidia.com/gpu
            native_resource:
              description: The resource name before O(resource_names) and O(sharing) are applied.
              type: str
            model:
              description: The product name.
              type: str
              sample: NVIDIA H100 80GB HBM3
            memory_mib:
              description: The device's memory in MiB.
              type: int
              sample: 81559
            pci:
              description: The PCI address.
              type: str
              sample: "0000:3b:00.0"
            serial:
              description: The board's serial number, for NVIDIA, AMD, Cambricon and Enflame cards that report one.
              type: str
              sample: "1650000000001"
            numa:
              description: The NUMA node.
              type: int
            driver:
              description: The kernel driver that is bound to the card.
              type: str
            nodes:
              description: The device nodes on the host.
              type: list
              elements: str
              sample: [/dev/nvidia0]
            node_aliases:
              description: Maps a device node to its path in a container, where the two differ.
              type: dict
            health:
              description: V(healthy) or V(unhealthy).
              type: str
            reason:
              description: Why the device is unhealthy.
              type: str
            faults:
              description: The device's errors and warnings, in order of detection. docs/health.md lists the codes.
              type: list
              elements: dict
              contains:
                code:
                  description: The fault code.
                  type: str
                  sample: row-remap-failed
                message:
                  description: What was detected.
                  type: str
                severity:
                  description: V(error), which makes the device unhealthy, or V(warning).
                  type: str
                recovery_action:
                  description: V(none), V(reset), V(reboot), or V(inspect) if no automatic action is known to clear the fault.
                  type: str
                time:
                  description: When the fault occurred, in seconds since the epoch.
                  type: float
            parent:
              description: For a partition, the id of its physical device.
              type: str
            replicas:
              description: How many times the device is advertised.
              type: int
            mps:
              description: Each replica's C(memory_mib) and C(thread_percentage), if the device is shared through MPS.
              type: dict
            link_group:
              description: Devices with the same value share an interconnect, such as an HCCS ring or an XGMI hive.
              type: str
            details:
              description: Vendor-specific facts, such as the compute capability.
              type: dict
        lost_devices:
          description:
            - The devices of the cards that the agent has recorded and that have left the PCI bus.
            - Each has the same keys as an entry of C(devices).
          type: list
          elements: dict
        drivers:
          description:
            - By vendor, the driver's C(version), whether it is C(loaded), and whether it is C(ready), with all control nodes.
            - C(pci_ids) lists the PCI device ids of the cards, and C(held_by) any other drivers that are bound to them.
            - A vendor can add keys, such as C(cuda).
          type: dict
        resources:
          description: The number of healthy devices or replicas, by resource name.
          type: dict
          sample: {nvidia.com/gpu: 1}
        labels:
          description: The vendors' labels, and the C(accel.node/*) labels.
          type: dict
        problems:
          description: The detected problems. docs/problems.md lists the codes.
          type: list
          elements: dict
          contains:
            code:
              description: The problem code.
              type: str
              sample: driver-not-bound
            severity:
              description: V(error), V(warning) or V(note).
              type: str
            message:
              description: What was detected on this node.
              type: str
            fix:
              description: How to resolve it.
              type: str
        complete:
          description: False if a missing driver or a failing tool made the scan incomplete. Labels should then not be replaced.
          type: bool
        device_node:
          description: Whether the node has devices, had some when site.yml last ran, or is expected to have some.
          type: bool
        other_plugins:
          description: Device plugins other than the agent. Both keys are null without permission to read the kubelet's directory.
          type: dict
          contains:
            sockets:
              description: Their live sockets.
              type: list
              elements: str
            resources:
              description: The resources that they serve.
              type: list
              elements: str
        missing_driver_packages:
          description: The video library packages that site.yml adds to a driver that it installed without them.
          type: list
          elements: str
        cdi:
          description: The state of the collection's CDI specs.
          type: dict
          contains:
            current:
              description: Whether the specs and the C(/dev/char) links match the devices.
              type: bool
            links_at_boot:
              description: Whether a systemd unit creates those links at boot.
              type: bool
        settings:
          description: The options of this scan.
          type: dict
        stack:
          description: The record of this collection's DaemonSets on the node, with its C(provider). Empty if there are none.
          type: dict
        mig_layout_stored:
          description: Whether the node restores a MIG layout at boot.
          type: bool
        host:
          description: The identifiers by which the host is matched to its Node.
          type: dict
          contains:
            hostname:
              description: The kernel's host name.
              type: str
            machine_id:
              description: The systemd machine id.
              type: str
            boot_id:
              description: The id of the current boot.
              type: str
            kubelet:
              description: V(running), V(stopped) or V(absent).
              type: str
        distribution:
          description: The Linux distribution.
          type: dict
          contains:
            id:
              description: C(ID) in os-release.
              type: str
            name:
              description: C(NAME) in os-release.
              type: str
            version:
              description: C(VERSION_ID) in os-release.
              type: str
            family:
              description: V(Debian), V(RedHat), or else the name.
              type: str
        agent:
          description: The state of accel-agent.
          type: dict
          contains:
            program:
              description: The SHA-256 digest of the installed program.
              type: str
            settled:
              description: The agent's revision, if it serves the devices and installing it again would change nothing.
              type: str
            stale:
              description: Whether it is running and has stopped updating its status.
              type: bool
            feature_file:
              description: Whether it maintains a feature file for Node Feature Discovery.
              type: bool
"""

from typing import Any

from ..module_utils._module import ROOT_OPTION, ModuleResult, run_module
from ..module_utils._facts.builder import build_accel_facts
from ..module_utils._host import Host
from ..module_utils._model.selection import SELECTED_OPTION
from ..module_utils._scan.options import SCAN_OPTIONS, parse_scan_settings
from ..module_utils._scan.scan import build_selection_request, scan_host

OPTIONS = {**ROOT_OPTION, **SCAN_OPTIONS, **SELECTED_OPTION}


def run_task(params: dict[str, Any], _check_mode: bool) -> ModuleResult:
    host = Host(params["root"])
    settings = parse_scan_settings(params)
    if request := build_selection_request(host, settings):
        return request
    return {"ansible_facts": {"accel": build_accel_facts(host, scan_host(host, settings), params)}}


def main() -> None:
    run_module(run_task, OPTIONS)


if __name__ == "__main__":
    main()
