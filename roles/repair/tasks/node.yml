---
# Repairs one claimed node. The maintenance role's batch.yml includes this file.
- name: Record whether an earlier run began this repair
  ansible.builtin.set_fact:
    _accel_repair_is_resumed: "{{ _accel_result.is_resumed }}"

- name: Load the drivers, in case the earlier run ended during a reboot
  ansible.builtin.import_tasks: load_drivers.yml
  when: _accel_repair_is_resumed

- name: Find the faulty cards again, since the claim may have taken long
  ansible.builtin.import_tasks: run_operation.yml
  vars:
    _accel_repair_operation: begin
    _accel_repair_arguments: {resume: "{{ _accel_repair_is_resumed }}"}

- name: Repair the cards, and verify the node
  ansible.builtin.include_tasks: repair.yml
  when: _accel_repair_is_resumed or _accel_repair.action != 'none' or _accel_repair.error | length > 0
