---
- name: Disable the cards that a reset did not repair, or fail
  ansible.builtin.import_tasks: run_operation.yml
  vars:
    _accel_repair_operation: handle_refusal
    _accel_repair_arguments: {precondition_errors: "{{ _accel_result.precondition_errors }}"}
