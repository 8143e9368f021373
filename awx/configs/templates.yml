---
# For infra.controller_configuration (AWX) or infra.aap_configuration (AAP); see docs/awx.md.
# awx_inventory and awx_credentials must be set by the caller.
# An answer overrides the inventory, so only opt-in flags have a default.
_accel_shared:
  # No key may override a merged one: Ansible warns about it as a duplicate.
  common: &common
    organization: "{{ awx_organization | default('Default') }}"
    project: accel.k8s
    inventory: "{{ awx_inventory }}"
    ask_job_type_on_launch: true
    survey_enabled: true
  cluster_template: &cluster_template
    <<: *common
    credentials: "{{ awx_credentials }}"
  node_template: &node_template
    <<: *common
    ask_limit_on_launch: true
    ask_job_slice_count_on_launch: true
  template: &template
    <<: *node_template
    credentials: "{{ awx_credentials }}"
  yes_or_no: &yes_or_no {type: multiplechoice, choices: ["false", "true"], default: "false", required: true}
  text: &text {type: text, required: false}

controller_templates:
  - <<: *cluster_template
    name: "Accelerators: status"
    description: Reports the health of every Node's devices from the API server. Connects to no node.
    playbook: status.yml
    survey_spec:
      name: Status
      description: ""
      spec:
        - <<: *text
          variable: accel_status_selector
          question_name: Label selector of the Nodes
          question_description: Leave it empty for all Nodes.

  - <<: *template
    name: "Accelerators: verify"
    description: Finds the first failed verification stage of each node. Changes nothing on nodes.
    playbook: verify.yml
    survey_spec:
      name: Verify
      description: ""
      spec:
        - <<: *yes_or_no
          variable: accel_test_pods
          question_name: Run test pods?
          question_description: Each node without an error runs one pod that gets a device, and one that must see none.
        - <<: *text
          variable: accel_test_image
          question_name: Image of the pod that gets a device
          question_description: Leave it empty for NVIDIA's vector addition, or on other cards a check of the device nodes.
        - <<: *text
          variable: accel_test_command
          question_name: Its command
          question_description: Leave it empty for the image's own.

  - <<: *template
    name: "Accelerators: set up"
    description: Makes unprovisioned nodes schedulable. A second run changes nothing.
    playbook: site.yml
    ask_diff_mode_on_launch: true
    survey_spec:
      name: Set up
      description: ""
      spec:
        - &reboot
          <<: *yes_or_no
          variable: accel_allow_reboot
          question_name: May nodes be rebooted?
          question_description: Only if a change cannot take effect without one.
        - &max_nodes
          variable: accel_upgrade_max_nodes
          question_name: Nodes at a time
          question_description: Across all slices and jobs. Leave it empty for the inventory's, which is 1 by default.
          type: integer
          min: 1
          max: 1000
          required: false
        - &drain
          <<: *yes_or_no
          variable: accel_allow_drain
          question_name: May pods be evicted?
          question_description: Disruption budgets are respected.
        - &unmanaged
          <<: *yes_or_no
          variable: accel_allow_evict_unmanaged
          question_name: Also pods that have no controller?
          question_description: Nothing starts them again.
        - &emptydir
          <<: *yes_or_no
          variable: accel_allow_evict_emptydir
          question_name: Also pods with an emptyDir volume?
          question_description: Its data is lost.

  - <<: *template
    name: "Accelerators: upgrade"
    description: Brings drivers, toolkits and partitions to what the inventory says, a few nodes at a time.
    playbook: upgrade.yml
    survey_spec:
      name: Upgrade
      description: ""
      spec:
        - <<: *text
          variable: accel_driver_nvidia_version
          question_name: NVIDIA driver version
          question_description: Leave it empty for the inventory's.
        - *max_nodes
        - *drain
        - *unmanaged
        - *emptydir
        - &kill
          <<: *yes_or_no
          variable: accel_allow_kill
          question_name: May processes that hold a device be ended?
          question_description: Otherwise they are named, and the run stops.
        - &unload
          <<: *yes_or_no
          variable: accel_allow_module_unload
          question_name: May the driver's modules be unloaded?
          question_description: This avoids a reboot.
        - *reboot

  - <<: *template
    name: "Accelerators: uninstall"
    description: Removes what the set-up put on the nodes and in the cluster.
    playbook: uninstall.yml
    survey_spec:
      name: Uninstall
      description: ""
      spec:
        - <<: *yes_or_no
          variable: accel_uninstall_driver
          question_name: Remove the driver too?
          question_description: Only one that the set-up installed.
        - *drain
        - *unmanaged
        - *emptydir
        - *kill
        - *unload

  - <<: *node_template
    name: "Accelerators: repair"
    description: Returns faulty devices to service, a few nodes at a time. Changes nothing on a healthy node.
    playbook: repair.yml
    credentials: "{{ awx_repair_credentials | default(awx_credentials) }}"
    survey_spec:
      name: Repair
      description: ""
      spec:
        - <<: *yes_or_no
          variable: accel_allow_reset
          question_name: May faulty devices be reset?
          question_description: Linked devices are reset with them where the vendor requires it.
        - <<: *yes_or_no
          variable: accel_allow_reboot
          question_name: May nodes be rebooted?
          question_description: Only if the fault needs it, or a reset is not possible, not permitted or of no use.
        - <<: *yes_or_no
          variable: accel_allow_drain
          question_name: May pods be evicted?
          question_description: A reset evicts only the pods on the affected devices. Disruption budgets are respected.
        - *unmanaged
        - *emptydir
        - *kill
        - *max_nodes
        - variable: accel_repair_max_faulty_percent
          question_name: Highest share of faulty nodes, in percent
          question_description: Above it no repair begins. Leave it empty for the inventory's, which is 20 by default.
          type: integer
          min: 0
          max: 100
          required: false

  - <<: *node_template
    name: "Accelerators: burn-in"
    description: Tests every idle device under load. Evicts no pod.
    playbook: burn_in.yml
    credentials: "{{ awx_burn_in_credentials | default(awx_credentials) }}"
    survey_spec:
      name: Burn-in
      description: ""
      spec:
        - variable: accel_burn_in_level
          question_name: Level
          question_description: The short test runs its load for 10 seconds, and the long one for 10 minutes.
          type: multiplechoice
          choices: [short, long]
          required: true
        - variable: accel_burn_in_seconds
          question_name: Seconds of load
          question_description: Leave it empty for the inventory's, or else the level's.
          type: integer
          min: 1
          max: 86400
          required: false
        - <<: *text
          variable: accel_burn_in_devices
          question_name: Devices
          question_description: Ids or PCI addresses, separated by commas. Leave it empty for all.

  - <<: *node_template
    name: "Accelerators: diagnostics"
    description: Fetches one archive of evidence from each node. Changes nothing on nodes.
    playbook: diagnostics.yml
    credentials: "{{ awx_diagnostics_credentials | default(awx_credentials) }}"
    survey_spec:
      name: Diagnostics
      description: ""
      spec:
        - <<: *text
          variable: accel_diagnostics_host
          question_name: Inventory host that stores the archives
          question_description: Leave it empty for the inventory's. Without one, the archives are deleted with the job.
        - <<: *text
          variable: accel_diagnostics_directory
          question_name: Directory on that host
          question_description: Leave it empty for the inventory's.
        - variable: accel_diagnostics_days
          question_name: Days of the journal
          question_description: Leave it empty for the inventory's, which is 7 by default.
          type: integer
          min: 1
          max: 3650
          required: false
