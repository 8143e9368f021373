---
# Inputs: _accel_changes, a list of pending changes; optionally _accel_release_plan, _accel_max_faulty_percent and _accel_verify_node (true).
# Output: _accel_result, with steps, precondition_errors, queue and had_failed.
- name: Plan each node's maintenance
  ansible.builtin.import_tasks: ../../maintenance/tasks/step.yml
  vars:
    _accel_step: plan
    _accel_request_id: maintenance-plan
    _accel_title: plan the maintenance
    _accel_request: "{{ _accel_change_request | combine(_accel_preflight_inputs) if _accel_plan.is_managed else {} }}"
    _accel_preflight_inputs:
      release_plan: "{{ _accel_release_plan | default({}) }}"
      max_faulty_percent: "{{ _accel_max_faulty_percent | default(none) }}"
      verification: "{{ _accel_verification_inputs if _accel_verify_node | default(true) else {} }}"
    _accel_verification_inputs:
      problems: "{{ ansible_facts.accel.problems }}"
      accept: "{{ accel_verify_accept }}"
      accept_not_ready: "{{ _accel_accept_not_ready }}"
      configures_runtime: "{{ _accel_plan.configures_runtime }}"
      allow_device_variable: "{{ accel_allow_device_variable | bool }}"
