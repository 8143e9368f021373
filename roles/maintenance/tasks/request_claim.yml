---
# Inputs: _accel_operation; _accel_result, from the step `plan`. Output: _accel_claim.
- name: Record the node's claim
  ansible.builtin.set_fact:
    _accel_claim:
      node: "{{ _accel_plan.node }}"
      operation: "{{ _accel_operation.name }}"
      had_failed: "{{ _accel_result.had_failed }}"
      is_unfinished: "{{ _accel_result.queue | default('') == 'unfinished' }}"
      limit: "{{ accel_upgrade_max_nodes | int }}"
      lease: "{{ accel_upgrade_lease | int }}"
