---
# Input: _accel_report, the result of a report action.
# An error in a run_once task would fail every host, and only the nodes may affect the exit status.
- name: Copy the HTML report to accel_report_host
  ansible.builtin.copy:
    content: "{{ _accel_report.page }}"
    dest: "{{ _accel_report.page_path }}"
    mode: "0644"
  delegate_to: "{{ _accel_report.page_host | default('localhost') }}"
  become: false
  diff: false
  run_once: true  # noqa: run-once[task]
  ignore_errors: true  # noqa: ignore-errors
  ignore_unreachable: true
  when: _accel_report.page is defined
