---
- name: Check the action against the cluster
  ansible.builtin.import_tasks: plan.yml

- name: Apply the action, or handle its refusal
  ansible.builtin.include_tasks:
    file: "{{ 'refusal' if _accel_result.precondition_errors else 'reboot' if _accel_repair.action == 'reboot' else 'reset' }}.yml"
