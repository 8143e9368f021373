---
# Inputs: _accel_report_changes, _accel_write_html_report, and the outputs of rescue.yml and of the verify role.
# Output: accel_result, through set_stats.
- name: Print the table, even if every host fails
  block:
    - name: Fail at the first failed stage
      accel.k8s._assert_host_healthy:
        defer_unreachable: true
  always:
    # Runs on the controller, since the first host's connection variables may be invalid.
    - name: Report on all hosts
      accel.k8s._report:
        show_changes: "{{ _accel_report_changes | default(false) and ansible_check_mode }}"
        write_page: "{{ _accel_write_html_report | default(false) and not ansible_check_mode }}"
      delegate_to: localhost
      vars:
        ansible_connection: local
        ansible_become: false
      run_once: true  # noqa: run-once[task]
      register: _accel_report

    - name: Copy the HTML report
      ansible.builtin.import_tasks: copy_page.yml

    - name: Mark the host unreachable if its connection failed
      accel.k8s._assert_host_healthy:
      when: _accel_failed | default(false) and inventory_hostname in _accel_report.disconnected_hosts
