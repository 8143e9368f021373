---
argument_specs:
  # Not main, which Ansible would check first: it rejects some valid values, and its errors do not name the fix.
  variables:
    short_description: The variables that all roles share
    description: These variables apply to every role.
    options:
      accel_provider:
        description:
          - V(agent) runs accel-agent as a service, and V(daemonset) in a pod. V(vendor) deploys the vendors' plugins.
          - V(external) changes nothing, and verifies what another plugin serves.
        type: str
        choices: [agent, daemonset, vendor, external]
        default: agent
      accel_vendors:
        description: Look only for these vendors. Empty means all.
        type: list
        elements: str
        default: []
      accel_custom:
        description: Devices defined by a pattern over C(/dev), each with C(resource) and C(match), and optionally C(shared), C(mounts) and C(env).
        type: list
        elements: dict
        default: []
      accel_expect:
        description: Resource names with the count that the node must advertise. Without it, the highest count of cards ever seen is expected.
        type: dict
        default: {}
      accel_scan_timeout:
        description: The timeout, in seconds, for a vendor's tools in one scan.
        type: float
        default: 30
      accel_mig_strategy:
        description: How NVIDIA MIG instances are advertised, whoever created them.
        type: str
        choices: [none, single, mixed]
        default: none
      accel_mixed_insertion:
        description: Advertise Ascend 310P cards by product.
        type: bool
        default: false
      accel_resource_names:
        description: A new name for each vendor's resource that is to be advertised under another name.
        type: dict
        default: {}
      accel_sharing:
        description:
          - Time-slicing, MPS and names by model, as entries with C(resource) and any of C(select), C(replicas), C(rename),
            C(strategy), C(memory_mib) and C(thread_percentage). See docs/sharing.md.
        type: list
        elements: dict
        default: []
      accel_pci_labels:
        description: Add Node Feature Discovery's C(pci-*.present) labels. A GPU Operator in the cluster acts on them.
        type: bool
        default: false
      accel_xid_ignore:
        description: Xid and SXid numbers that never make a device unhealthy.
        type: list
        elements: str
        default: []
      accel_xid_fatal:
        description: Xid and SXid numbers that make a device unhealthy, in addition to those that need a reset or a reboot.
        type: list
        elements: str
        default: []
      accel_disabled_devices:
        description: Devices that the agent takes out of service. Each entry has C(device), an id or a quoted PCI address, and C(reason).
        type: list
        elements: dict
        default: []
      accel_node_name:
        description: The Node's name, needed only if several Nodes have this host's machine and boot ids. By default the inventory name.
        type: str
      accel_kubeconfig:
        description: The kubeconfig's path on O(accel_kube_host). Empty means C(K8S_AUTH_*), then E(KUBECONFIG), then C(~/.kube/config).
        type: str
        default: ""
      accel_kube_context:
        description: The kubeconfig's context. Empty means its current one.
        type: str
        default: ""
      accel_kube_host:
        description: The inventory host that talks to the API server. It needs the C(kubernetes) library, and C(jmespath) for label rules.
        type: str
        default: localhost
      accel_wait_timeout:
        description: >-
          Seconds to wait for the kubelet, and then the Node, to advertise the devices.
          uninstall.yml waits about as long for the pods of a vendor's runtime to end.
        type: float
        default: 90
      accel_allow_reboot:
        description: Permit a reboot if a change cannot take effect without one. Without it, such a host fails and says so.
        type: bool
        default: false
      accel_images:
        description: Image references by name, each used as given. See docs/air-gap.md for the names.
        type: dict
        default: {}
      accel_image_registry:
        description: A registry, with an optional path, that replaces the registry of every default image.
        type: str
        default: ""
      accel_image_archives:
        description: A directory on the controller with image archives, which are loaded onto the nodes that lack their images. build_images.yml saves there.
        type: str
        default: ""
      accel_image_pull_secrets:
        description: Names of pull secrets, which must exist in each namespace that pods are deployed to.
        type: list
        elements: str
        default: []
      accel_tolerations:
        description: Tolerations of the DaemonSets, the GPU Operator's included.
        type: list
        elements: dict
        default: [{operator: Exists}]
      accel_dcgm_exporter:
        description: Deploy NVIDIA's dcgm-exporter, under the vendor provider or the GPU Operator.
        type: bool
        default: false
      accel_stack_timeout:
        description: Seconds to wait for DaemonSets or Helm, image pulls included.
        type: float
        default: 300
      accel_helm:
        description: The Helm program on O(accel_kube_host).
        type: str
        default: helm
