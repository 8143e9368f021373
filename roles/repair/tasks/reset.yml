---
- name: Cordon the Node, and evict the pods on the affected cards
  ansible.builtin.import_tasks: ../../maintenance/tasks/step.yml
  vars:
    _accel_changes: "{{ _accel_repair.changes }}"
    _accel_step: drain
    _accel_request_id: repair-drain-{{ _accel_repair_round }}
    _accel_title: evict the pods on the affected cards
    _accel_request: "{{ _accel_change_request }}"

- name: Reset or disable the cards
  ansible.builtin.import_tasks: run_operation.yml
  vars:
    _accel_repair_operation: apply
