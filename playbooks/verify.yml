---
- name: Verify accelerator nodes
  hosts: "{{ lookup('accel.k8s._checked_hosts', 'all') }}"
  become: true
  gather_facts: false
  strategy: linear
  vars:
    # roles/settings/defaults/main.yml describes these parameters.
    _accel_verify_current_state: true
    _accel_write_html_report: true
  tasks:
    - name: Verify every host
      block:
        - name: Collect the problems of the host and its Node
          ansible.builtin.import_role: {name: accel.k8s.verify, tasks_from: collect_problems, rolespec_validate: false}
      rescue:
        - {name: Record the failure for the report, ansible.builtin.import_tasks: ../roles/report/tasks/rescue.yml, tags: always}

    - name: Report
      ansible.builtin.import_role: {name: accel.k8s.report, rolespec_validate: false}
