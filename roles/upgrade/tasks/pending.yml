---
# Output: _accel_pending, to which each role appends. PendingChange in _maintenance/upgrade_plan.py describes an entry.
# These roles depend on discover, so each play scans the node again before they run.
- name: Reset the pending changes
  ansible.builtin.set_fact:
    _accel_pending: []

- name: Compare the driver with the inventory
  ansible.builtin.import_role:
    name: accel.k8s.driver
    tasks_from: pending

- name: Compare the toolkit with the inventory
  ansible.builtin.import_role:
    name: accel.k8s.toolkit
    tasks_from: pending

- name: Compare the partitions with the inventory
  ansible.builtin.import_role:
    name: accel.k8s.partition
    tasks_from: pending

- name: Compare the agent's settings with the inventory
  ansible.builtin.import_role:
    name: accel.k8s.device_plugin
    tasks_from: pending
    rolespec_validate: false

- name: Compare the provider with the inventory
  ansible.builtin.import_role:
    name: accel.k8s.vendor_stack
    tasks_from: pending
    rolespec_validate: false
