---
# Output: accel_result, through set_stats.
- name: Report on all Nodes
  accel.k8s._report_status:
    accept: "{{ accel_verify_accept }}"
    write_page: "{{ not ansible_check_mode }}"
  delegate_to: "{{ accel_kube_host }}"
  become: false
  register: _accel_report

- name: Copy the HTML report
  ansible.builtin.import_tasks: ../../report/tasks/copy_page.yml

- name: Fail if a Node has an error
  ansible.builtin.fail:
    msg: "{{ _accel_report.failure }}"
  when: _accel_report.failure is truthy
