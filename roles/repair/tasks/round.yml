---
# A loop evaluates the conditions of all its includes in advance, so each round's condition is in this file.
- name: Run the next action
  ansible.builtin.include_tasks:
    file: "{{ 'test.yml' if _accel_repair.action == 'test' else 'action.yml' }}"
  when: _accel_repair.action != 'none'
