---
argument_specs:
  main:
    short_description: Advertise the devices to the kubelet
    description: Runs accel-agent as a systemd service, and waits until the kubelet has the devices.
    options:
      accel_health_interval:
        description: Seconds between the agent's queries to the vendor's tool. C(/dev), the PCI bus and the kernel log are watched regardless.
        type: float
        default: 30
      accel_tool_failure_timeout:
        description: Seconds for which a vendor's tool may keep timing out or failing before the agent stops advertising its devices.
        type: float
        default: 600
      accel_agent_kubeconfig:
        description:
          - The credential with which the agent publishes the condition C(AcceleratorsHealthy), Events and labels on its Node.
          - V(kubelet) is the kubelet's own, and V(none) publishes nothing. Any other value is the absolute path of a kubeconfig on the node.
        type: str
        default: kubelet
      accel_metrics:
        description: Have the agent serve Prometheus metrics. Without it, the agent opens no port.
        type: bool
        default: false
      accel_metrics_address:
        description: The IP address on which the metrics are served. Empty means all of the node's.
        type: str
        default: ""
      accel_metrics_port:
        description: The port on which the metrics are served.
        type: int
        default: 9400
      accel_metrics_interval:
        description: Seconds between the samples that the metrics show.
        type: float
        default: 30
