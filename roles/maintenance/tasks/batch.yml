---
# The one path for every disruptive change: claim, cordon, drain, change, verify, uncordon.
# Inputs: _accel_claim, from request_claim.yml; _accel_operation, whose `role` and `tasks_from` drain, change and verify one node.
# Those tasks get the result of the claim as _accel_result.
# Output: _accel_result.not_started_reason, if an upgrade failed before its cordon.
- name: Wait until the limit allows these nodes
  ansible.builtin.import_tasks: step.yml
  vars:
    _accel_step: claim
    _accel_request_id: "{{ _accel_claim_request_id }}"
    _accel_title: claim the Node
    _accel_request: "{{ _accel_claim }}"

- name: Start renewing the upgrade lease
  accel.k8s._upgrade_lease:
    run_id: "{{ _accel_run_id }}"
    arguments: "{{ item.arguments }}"
  loop: "{{ _accel_call_hosts | default(ansible_play_batch) | accel.k8s._group_by_cluster(hostvars, _accel_claim_request_id) }}"
  loop_control:
    label: "{{ item.hosts | length }} hosts"
  delegate_to: "{{ item.delegate_host }}"
  become: false
  run_once: true  # noqa: run-once[task]
  register: _accel_lease_renewals

- name: Maintain the node
  block:
    - name: Drain, change and verify the node
      ansible.builtin.include_role:
        name: "{{ _accel_operation.role }}"
        tasks_from: "{{ _accel_operation.tasks_from }}"
      vars:
        _accel_node_is_claimed: true
        _accel_rescue_connection_errors: true
  rescue:
    - name: Record the failure
      ansible.builtin.set_fact:
        _accel_maintenance_failure: "{{ _accel_messages | join(' ') or 'A task failed without a message' }}"
      vars:
        _accel_messages: >-
          {{ ansible_failed_result.results | default([ansible_failed_result], true) | selectattr('failed', 'defined')
             | selectattr('failed') | map(attribute='msg', default='') | select | list }}

- name: Uncordon the Node, or record the failure on it
  ansible.builtin.import_tasks: step.yml
  vars:
    _accel_step: finish
    _accel_request_id: maintenance-finish
    _accel_title: finish the node's maintenance
    _accel_request:
      node: "{{ _accel_plan.node }}"
      operation: "{{ _accel_operation.name }}"
      failure: "{{ _accel_maintenance_failure | default('') }}"
      renewal_logs: "{{ query('ansible.builtin.file', *_accel_renewal_log_paths, errors='ignore') }}"
    _accel_renewal_log_paths: >-
      {{ _accel_lease_renewals.results | default([]) | selectattr('item.hosts', 'contains', inventory_hostname)
         | map(attribute='error_log') | list }}
