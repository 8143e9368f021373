"""Problems of the host, the kubelet, device plugins and the Node."""

from __future__ import annotations

from .problem_type import ProblemType

PROBLEM_TYPES = {
    "count-mismatch": ProblemType(
        "error", "devices", "The healthy count is not the expected one.", "Repair the node, or correct accel_expect."
    ),
    "count-dropped": ProblemType(
        "error",
        "pci",
        "The node has fewer cards than the maximum recorded for it.",
        "Repair the node. If the cards were removed on purpose, set accel_expect to the new count.",
    ),
    "health-unknown": ProblemType(
        "error",
        "plugin",
        "The agent's health report on the Node is out of date or unreadable.",
        "Run verify.yml on the node, or read the journal of accel-agent. Check that the node's clock is right.",
    ),
    "health-unreported": ProblemType(
        "note",
        "plugin",
        "No agent reports on the Node, so only its resources and labels were read.",
        "Run verify.yml to check its devices. With the agent, run site.yml to update it, and check "
        "accel_agent_kubeconfig.",
    ),
    "host-unreachable": ProblemType(
        "error",
        "host",
        "Ansible could not connect to the host.",
        "Check that it is up, and its address and SSH settings.",
    ),
    "host-failed": ProblemType(
        "error",
        "host",
        "A task failed on the host; the message is that task's.",
        "Correct the error in the message, and run the playbook again.",
    ),
    "driver-in-container": ProblemType(
        "note",
        "driver",
        "The driver's tools and libraries are inside a container, so only the kernel's view of the cards was read.",
        "No action is needed. Set accel_test_pods to test the cards.",
    ),
    "kernel-fault": ProblemType(
        "warning",
        "pci",
        "The kernel has logged a hardware fault of a card since the node booted.",
        "Unless the card has been reset since, drain the node and reset or replace it.",
    ),
    "runtime-down": ProblemType(
        "error",
        "runtime",
        "The container runtime does not respond.",
        "Start it, and run this again.",
    ),
    "runtime-start-failed": ProblemType(
        "error",
        "runtime",
        "The container runtime exits at startup. Common causes are the config version and a repeated Docker flag.",
        "Correct the error in the message, and restart the runtime.",
    ),
    "runtime-hangup": ProblemType(
        "error",
        "runtime",
        "Something tried to reload the container runtime with SIGHUP, which terminates containerd.",
        "Start it. Have whatever edits its config restart the service instead.",
    ),
    "runtime-links-missing": ProblemType(
        "warning",
        "runtime",
        "Without links in /dev/char, a systemctl daemon-reload can revoke running pods' access to devices.",
        "Create the links at each boot, for example with a udev rule, or use CDI.",
    ),
    "kubelet-absent": ProblemType(
        "note",
        "kubelet",
        "The host has accelerators and no kubelet.",
        "No action is needed, unless it should be a Kubernetes node.",
    ),
    "kubelet-gate-off": ProblemType(
        "error",
        "kubelet",
        "The kubelet's DevicePlugins feature gate is off, as it is by default before 1.10.",
        "Start the kubelet and the control plane with --feature-gates=DevicePlugins=true, or upgrade them.",
    ),
    "kubelet-socket": ProblemType(
        "error",
        "kubelet",
        "The kubelet's registration socket for device plugins does not respond.",
        "Start the kubelet if it is stopped, and read its journal, such as that of kubelet.service or k3s.service.",
    ),
    "cluster-unreachable": ProblemType(
        "error",
        "allocatable",
        "The API server could not be queried for the Node.",
        "Check accel_kubeconfig or the K8S_AUTH_* variables, and the account's permissions.",
    ),
    "node-not-found": ProblemType(
        "error",
        "allocatable",
        "The cluster has no Node that matches this host, or has several.",
        "Use the kubeconfig of the host's own cluster. If several match, select one with accel_node_name.",
    ),
    "node-duplicate": ProblemType(
        "error",
        "allocatable",
        "Two inventory hosts name the same Node.",
        "Keep one inventory name for each machine, or correct accel_node_name.",
    ),
    "node-not-ready": ProblemType(
        "error", "kubelet", "The Node is not Ready.", "Read the journals of the kubelet and the runtime."
    ),
    "node-cordoned": ProblemType(
        "warning",
        "allocatable",
        "The Node is unschedulable.",
        "Finish the work that it was cordoned for, then uncordon it.",
    ),
    "node-burn-in-taint": ProblemType(
        "warning",
        "allocatable",
        "The Node gets no new pods, because its burn-in is pending, is running, was interrupted or has failed.",
        "Run burn_in.yml, or wait for the one that is running. To skip it, remove the taint with kubectl.",
    ),
    "node-upgrade-unfinished": ProblemType(
        "warning",
        "allocatable",
        "upgrade.yml is running on the Node, or stopped before it had finished.",
        "If it stopped, correct the cause and run upgrade.yml again.",
    ),
    "plugin-missing": ProblemType(
        "error",
        "plugin",
        "No device plugin serves the node's devices.",
        "Run site.yml, or check the node selector and the tolerations of the plugin's DaemonSet.",
    ),
    "plugin-stopped": ProblemType(
        "error",
        "plugin",
        "The device plugin is installed, and is not running.",
        "Correct the error in its log, and start it.",
    ),
    "plugin-stalled": ProblemType(
        "error",
        "plugin",
        "accel-agent runs, but its status is out of date, so the devices' health may be too.",
        "Check that /run has free space, read the journal of accel-agent, and run: systemctl restart accel-agent",
    ),
    "plugin-dra": ProblemType(
        "note", "plugin", "A DRA driver serves the devices, so the Node's Allocatable has none.", "No action is needed."
    ),
    "plugin-image-missing": ProblemType(
        "error",
        "plugin",
        "The device plugin's image is not on the node, and cannot be pulled.",
        "Load the image again, or serve it from a registry that the node reaches: the kubelet deletes unused images.",
    ),
    "plugin-wrong-directory": ProblemType(
        "error",
        "plugin",
        "The device plugin's pod looks for the kubelet in another directory.",
        "Mount /var/lib/kubelet/device-plugins: the kubelet's --root-dir does not move it.",
    ),
    "plugin-unregistered": ProblemType(
        "error",
        "plugin",
        "The device plugin runs, and the kubelet has no devices from it.",
        "Read its log, then restart it.",
    ),
    "plugin-count": ProblemType(
        "error",
        "plugin",
        "The device plugin advertises a device count that differs from the node's.",
        "Make accel_expect match the plugin's settings. If it does, read the plugin's log and restart it.",
    ),
    "plugin-conflict": ProblemType(
        "error",
        "plugin",
        "Two device plugins serve one vendor's devices, and the kubelet keeps whichever registered last.",
        "Remove one of them from the node.",
    ),
    "plugin-not-ready": ProblemType(
        "warning",
        "plugin",
        "The devices are advertised, but the plugin's pod is not ready.",
        "Read the pod's events and log.",
    ),
    "pods-unseen": ProblemType(
        "note",
        "pods",
        "The account may not list pods, so no pod was checked.",
        "Grant it permission to list pods and events, and to get logs.",
    ),
    "pods-rejected": ProblemType(
        "warning",
        "pods",
        "The kubelet rejected pods that requested devices, as it does when the plugin registers late after a boot.",
        "Delete those pods, and drain before a reboot. Do not delete the kubelet's checkpoint.",
    ),
    "allocatable-mismatch": ProblemType(
        "error",
        "allocatable",
        "The Node's Capacity or Allocatable does not match its devices.",
        "Check the device plugin, and that the kubelet reaches the API server.",
    ),
    "label-wrong": ProblemType(
        "error",
        "labels",
        "A label contradicts the hardware, or one that site.yml set is gone.",
        "Run site.yml, or restart the labeler that set it.",
    ),
    "label-missing": ProblemType(
        "warning",
        "labels",
        "The Node lacks a label that workloads or DaemonSets select.",
        "Run site.yml, or read the labeler's log: one invalid label makes the whole update fail.",
    ),
    "test-pod-failed": ProblemType(
        "error",
        "pods",
        "A test pod did not start, or could not use its device.",
        "Correct the error in the pod's log. If the test does not suit the device, set accel_test_command.",
    ),
    "test-pod-sees-devices": ProblemType(
        "error",
        "pods",
        "A pod that requested no device has access to devices.",
        "Make runc the default runtime, and remove any OCI hook that adds devices.",
    ),
    "test-pod-skipped": ProblemType(
        "note", "pods", "All devices are in use, so no test pod got one.", "No action is needed."
    ),
}
