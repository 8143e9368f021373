---
# Output: _accel_burn_in, as in test.yml. The report role fails a host whose device has failed.
- name: Scan for devices, and find the Node
  ansible.builtin.import_role: {name: accel.k8s.discover, rolespec_validate: false}

- name: Keep new pods off the Node
  ansible.builtin.import_tasks: update_taints.yml
  vars:
    _accel_burn_in_step: begin
    _accel_burn_in_request: "{{ {} if ansible_check_mode else {'node': _accel_plan.node} }}"

- name: Test the devices, then update the taints whatever the result
  block:
    - name: Test the devices
      ansible.builtin.import_tasks: test.yml
      when: ansible_facts.accel.device_node
  always:
    # Tests that began and gave no result count as a failure, since the load may have crashed the node.
    - name: Update the taints
      ansible.builtin.import_tasks: update_taints.yml
      vars:
        _accel_burn_in_step: end
        _accel_burn_in_outcome:
          node: "{{ _accel_plan.node }}"
          verdict: "{{ _accel_burn_in.verdict | default('failed' if _accel_burn_in_job.job_id is defined else 'untested') }}"
          required: "{{ accel_burn_in_required | bool }}"
        _accel_burn_in_may_be_running: "{{ _accel_burn_in_job.has_other_job is defined or _accel_burn_in.connection_failed is defined }}"
        _accel_burn_in_request: "{{ {} if ansible_check_mode or _accel_burn_in_may_be_running else _accel_burn_in_outcome }}"
