---
# Input: _accel_repair. Output: _accel_result, as for the maintenance role's plan.yml.
- name: Check the preconditions of the next action
  ansible.builtin.import_tasks: ../../maintenance/tasks/plan.yml
  vars:
    _accel_changes: "{{ _accel_repair.changes }}"
    _accel_release_plan: "{{ _accel_repair.release_plan }}"
    _accel_max_faulty_percent: "{{ accel_repair_max_faulty_percent | int }}"
