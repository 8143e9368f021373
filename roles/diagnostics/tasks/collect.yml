---
# Inputs: ansible_facts.accel, or _accel_diagnostics_scan_error.
# Output: _accel_diagnostics.archive, the path of the archive. It is null in check mode.
- name: Collect the diagnostics archive
  accel.k8s._diagnostics:
    scan_error: "{{ _accel_diagnostics_scan_error | default(omit) }}"
    timeout: "{{ accel_diagnostics_timeout }}"
    max_size_mib: "{{ accel_diagnostics_max_size_mib }}"
    days: "{{ accel_diagnostics_days }}"
  register: _accel_diagnostics

- name: Store the archive on accel_diagnostics_host
  when: accel_diagnostics_host is truthy and _accel_diagnostics.archive is truthy
  block:
    # An unreachable delegate would mark the node unreachable, and no rescue section would run.
    - name: Copy the archive to accel_diagnostics_host
      ansible.builtin.copy:
        src: "{{ _accel_diagnostics.local_path }}"
        dest: "{{ accel_diagnostics_directory }}/"
        mode: "0600"
      delegate_to: "{{ accel_diagnostics_host | default('localhost', true) }}"
      become: false
      diff: false
      changed_when: false
      ignore_unreachable: true
      register: _accel_diagnostics_copy

    - name: Fail if accel_diagnostics_host is unreachable
      ansible.builtin.fail:
        msg: "The archive cannot be copied to accel_diagnostics_host {{ accel_diagnostics_host }}: {{ _accel_diagnostics_copy.msg }}"
      when: _accel_diagnostics_copy is unreachable
