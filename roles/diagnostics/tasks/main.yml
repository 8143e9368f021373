---
- name: Scan for devices, and continue if the scan fails
  block:
    - name: Scan for devices
      ansible.builtin.import_tasks: ../../common/tasks/scan.yml
  rescue:
    - name: Record the scan's error for the archive
      ansible.builtin.set_fact:
        _accel_diagnostics_scan_error: "{{ ansible_failed_result.msg | default('unknown error', true) }}"

- name: Collect the archive
  ansible.builtin.import_tasks: collect.yml
  when: _accel_diagnostics_scan_error is defined or ansible_facts.accel.device_node

- name: Show the result
  ansible.builtin.debug:
    msg: >-
      {{ _accel_diagnostics.archive | default(_accel_diagnostics.msg, true)
         | default('This host has no device, so nothing was collected. If it should have one, set accel_expect.') }}
