---
requires_ansible: ">=2.22.0"
plugin_routing:
  # These modules have no action plugin of their own.
  modules:
    device_scan: {action_plugin: accel.k8s._run_module}
    _cdi_specs: {action_plugin: accel.k8s._run_module}
    _daemonset_host: {action_plugin: accel.k8s._run_module}
    _device_release: {action_plugin: accel.k8s._run_module}
    _partition_layout: {action_plugin: accel.k8s._run_module}
    _repair: {action_plugin: accel.k8s._run_module}
    _required_artifacts_info: {action_plugin: accel.k8s._run_module}
