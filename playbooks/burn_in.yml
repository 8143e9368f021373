---
- name: Test the idle devices of accelerator nodes
  hosts: "{{ lookup('accel.k8s._checked_hosts', 'all') }}"
  become: true
  gather_facts: false
  strategy: linear
  vars:
    # roles/settings/defaults/main.yml describes these parameters.
    _accel_reject_upgrading_nodes: true
    _accel_allow_other_plugins: true
    _accel_accept_not_ready: true
    _accel_verify_current_state: true
    _accel_rescue_connection_errors: true
    _accel_write_html_report: true
  tasks:
    - name: Test every host
      block:
        - {name: Burn-in, ansible.builtin.import_role: {name: accel.k8s.burn_in, rolespec_validate: false}}
        - {name: Verify, ansible.builtin.import_role: {name: accel.k8s.verify, tasks_from: collect_problems, rolespec_validate: false}}
      rescue:
        - {name: Record the failure for the report, ansible.builtin.import_tasks: ../roles/report/tasks/rescue.yml}

    - name: Report
      ansible.builtin.import_role: {name: accel.k8s.report, rolespec_validate: false}
