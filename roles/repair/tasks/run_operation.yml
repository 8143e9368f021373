---
# Input: _accel_repair_operation, and optionally _accel_repair_arguments with its other options.
# Output: _accel_repair, the next plan. RepairPlan.to_dict in plugins/module_utils/_repair/plan.py describes it.
- name: Run the repair operation {{ _accel_repair_operation }}
  accel.k8s._repair:
    operation: "{{ _accel_repair_operation }}"
    settings: "{{ ansible_facts.accel.settings }}"
    allow: "{{ _accel_permissions }}"
    recurrence_hours: "{{ accel_repair_recurrence_hours }}"
    wait_timeout: "{{ accel_wait_timeout }}"
    approved_plan: "{{ _accel_repair | default({}) }}"
    resume: "{{ _accel_repair_arguments.resume | default(omit) }}"
    precondition_errors: "{{ _accel_repair_arguments.precondition_errors | default(omit) }}"
    test_results: "{{ _accel_repair_arguments.test_results | default(omit) }}"
  register: _accel_repair
