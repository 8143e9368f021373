---
accel_provider: agent
accel_vendors: []
accel_custom: []
accel_expect: {}
accel_scan_timeout: 30
accel_mig_strategy: none
accel_mixed_insertion: false
accel_resource_names: {}
accel_sharing: []
accel_pci_labels: false
accel_xid_ignore: []
accel_xid_fatal: []
accel_disabled_devices: []
accel_node_name: "{{ inventory_hostname }}"
accel_kubeconfig: ""
accel_kube_context: ""
accel_kube_host: localhost
accel_wait_timeout: 90
accel_allow_reboot: false
accel_images: {}
accel_image_registry: ""
accel_image_archives: ""
accel_image_pull_secrets: []
accel_tolerations: [{operator: Exists}]
accel_dcgm_exporter: false
accel_stack_timeout: 300
accel_helm: helm

# Several roles read these. Each is documented in the argument spec of the role that it belongs to.
accel_driver_files: {}
accel_driver_installer: {}
accel_driver_firmware: {}
accel_mig_layout: []
accel_toolkit_runtime: false
accel_toolkit_files: {}
accel_allow_device_variable: false
accel_metrics: false
accel_agent_kubeconfig: kubelet
accel_labels: {}
accel_label_rules: {}
accel_label_output: api
accel_verify_accept: []
accel_test_pods: false
accel_burn_in_required: false

# Private parameters, which a playbook or a calling role sets.
_accel_scan_is_current: false  # the play scans again after each change, so roles may rely on the last scan
_accel_runs_all_roles: false  # every role of site.yml runs in this play
_accel_reject_upgrading_nodes: false  # discover fails a host whose Node is being upgraded
_accel_allow_other_plugins: false  # discover accepts another device plugin for the host's resources
_accel_accept_not_ready: false  # a Node that is not Ready is only a warning
_accel_verify_current_state: false  # verify always scans, and does not wait for the kubelet
_accel_rescue_connection_errors: false  # a connection error fails the task, so that a rescue section runs
_accel_report_changes: false  # in check mode, the report lists the planned changes
_accel_write_html_report: false

# The discover role registers its result over this.
_accel_admission: {}
