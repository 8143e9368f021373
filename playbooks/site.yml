---
- name: Make accelerator nodes schedulable
  hosts: "{{ lookup('accel.k8s._checked_hosts', 'all', supports_tags=true) }}"
  become: true
  gather_facts: false
  strategy: linear
  vars:
    # roles/settings/defaults/main.yml describes these parameters.
    _accel_scan_is_current: true
    _accel_runs_all_roles: "{{ ansible_run_tags | list == ['all'] and not ansible_skip_tags }}"
    _accel_reject_upgrading_nodes: true
    _accel_accept_not_ready: true  # nodes are often set up before their pod network
    _accel_rescue_connection_errors: true
    _accel_report_changes: true
  tasks:
    # The settings role checks every role's variables in one task, so the roles need not do it again.
    - name: Set up every host
      block:
        - {name: Driver, ansible.builtin.import_role: {name: accel.k8s.driver, rolespec_validate: false}, tags: driver}
        - name: Keep a new Node tainted until its burn-in
          ansible.builtin.include_tasks: {file: ../roles/burn_in/tasks/taint_new_node.yml, apply: {tags: always}}
          when: accel_burn_in_required | bool
          tags: always
        - {name: Partitions, ansible.builtin.import_role: {name: accel.k8s.partition, rolespec_validate: false}, tags: partition}
        - {name: Toolkit, ansible.builtin.import_role: {name: accel.k8s.toolkit, rolespec_validate: false}, tags: toolkit}
        - {name: DaemonSets, ansible.builtin.import_role: {name: accel.k8s.vendor_stack, rolespec_validate: false}, tags: [vendor_stack, device_plugin]}
        - {name: Device plugin, ansible.builtin.import_role: {name: accel.k8s.device_plugin, rolespec_validate: false}, tags: device_plugin}
        - {name: Labels, ansible.builtin.import_role: {name: accel.k8s.gfd, rolespec_validate: false}, tags: gfd}
        - {name: Verify, ansible.builtin.import_role: {name: accel.k8s.verify, tasks_from: collect_problems, rolespec_validate: false}, tags: verify}
      rescue:
        - {name: Record the failure for the report, ansible.builtin.import_tasks: ../roles/report/tasks/rescue.yml, tags: always}

    - name: Report
      ansible.builtin.import_role: {name: accel.k8s.report, rolespec_validate: false}
      tags: always
