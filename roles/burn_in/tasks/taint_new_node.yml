---
# For site.yml, before the devices are advertised. Input: the outputs of the discover role.
- name: Taint the Node if it has never served devices
  ansible.builtin.import_tasks: update_taints.yml
  vars:
    _accel_burn_in_step: admit
    _accel_burn_in_request:
      node: "{{ _accel_plan.node }}"
      resources: "{{ ansible_facts.accel.resources | list }}"
