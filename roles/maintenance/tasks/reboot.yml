---
# Drains and reboots the node. The drain fails unless this run has claimed the Node and has the opt-in flags.
# Inputs: _accel_reboot_reason; optionally _accel_step_reboot_reason, which the Node stores for a run that takes it over,
# and _accel_request_suffix, if the hosts of a batch can reach this file at different times.
- name: Cordon and drain the Node
  ansible.builtin.import_tasks: ../../maintenance/tasks/step.yml
  vars:
    _accel_changes: "{{ _accel_reboot_changes }}"
    _accel_step: drain
    _accel_request_id: reboot-drain{{ _accel_request_suffix | default('') }}
    _accel_title: drain the Node for a reboot
    _accel_request: "{{ _accel_change_request }}"

- name: Record the reboot on the Node
  ansible.builtin.import_tasks: ../../maintenance/tasks/step.yml
  vars:
    _accel_step: reload
    _accel_request_id: reboot-reload{{ _accel_request_suffix | default('') }}
    _accel_title: record the reboot
    _accel_request:
      node: "{{ _accel_plan.node }}"
      boot_id: "{{ ansible_facts.accel.host.boot_id }}"
      reboot_reason: "{{ _accel_step_reboot_reason | default('') }}"

- name: Reboot the node
  accel.k8s._reboot:
    reboot_command: systemctl reboot
    reboot_timeout: 1800  # a server with eight cards can spend a quarter of an hour in its firmware
    test_command: systemctl is-active multi-user.target
