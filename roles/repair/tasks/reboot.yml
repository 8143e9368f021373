---
- name: Record on the node that a reboot is due
  ansible.builtin.import_tasks: run_operation.yml
  vars:
    _accel_repair_operation: apply

- name: Drain and reboot the node, unless its faults have changed
  ansible.builtin.include_tasks: ../../maintenance/tasks/reboot.yml
  vars:
    _accel_reboot_changes: "{{ _accel_repair.changes }}"
    _accel_request_suffix: "{{ _accel_repair_round }}"
  when: _accel_repair.is_applied

- name: Scan the rebooted node
  ansible.builtin.import_tasks: ../../common/tasks/scan.yml

- name: Load the drivers
  ansible.builtin.import_tasks: load_drivers.yml

- name: Plan the next action
  ansible.builtin.import_tasks: run_operation.yml
  vars:
    _accel_repair_operation: plan
    _accel_repair_arguments: {resume: true}
