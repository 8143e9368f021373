---
- name: Remove the DaemonSets
  ansible.builtin.import_role:
    name: accel.k8s.vendor_stack
    tasks_from: absent

- name: Terminate the processes that use the devices
  ansible.builtin.import_tasks: release_devices.yml
  vars:
    _accel_unload_driver: false
  when: not ansible_check_mode

- name: Remove the agent
  ansible.builtin.import_role:
    name: accel.k8s.device_plugin
    tasks_from: absent
  when: _accel_plan.is_managed

- name: Remove the labels and taints
  ansible.builtin.import_tasks: ../../common/tasks/cluster_call.yml
  vars:
    _accel_module: node_labels
    _accel_module_options:
      state: absent
      group: gfd
    _accel_request_id: uninstall-labels
    _accel_title: remove the labels and taints
    _accel_request: "{{ {'node': _accel_plan.node} if _accel_plan.is_managed else {} }}"

- name: Remove the burn-in taints
  ansible.builtin.import_tasks: ../../burn_in/tasks/update_taints.yml
  vars:
    _accel_burn_in_step: remove
    _accel_burn_in_request:
      node: "{{ _accel_plan.node }}"

- name: Remove the partitions
  ansible.builtin.import_role:
    name: accel.k8s.partition
    tasks_from: absent
  when: _accel_plan.is_managed

- name: Remove the runtime handlers, their RuntimeClasses and the toolkit
  ansible.builtin.import_role:
    name: accel.k8s.toolkit
    tasks_from: absent
  when: _accel_plan.is_managed

- name: Remove the driver
  when: _accel_plan.is_managed and accel_uninstall_driver | bool
  block:
    - name: Unload the driver's modules
      ansible.builtin.import_tasks: release_devices.yml
      vars:
        _accel_unload_driver: true
      when: not ansible_check_mode

    - name: Remove the driver's packages and files
      ansible.builtin.import_role:
        name: accel.k8s.driver
        tasks_from: absent
