---
- name: Check the limit and the lease
  ansible.builtin.import_tasks: ../../maintenance/tasks/check_options.yml

- name: Validate the share of faulty nodes
  ansible.builtin.fail:
    msg: accel_repair_max_faulty_percent must be at most 100, got {{ accel_repair_max_faulty_percent }}.
  when: accel_repair_max_faulty_percent | int > 100

- name: Find the Nodes whose repair an earlier run began
  ansible.builtin.import_tasks: ../../maintenance/tasks/plan.yml
  vars:
    _accel_changes: []
    _accel_verify_node: false

- name: Find the faulty cards
  ansible.builtin.import_tasks: run_operation.yml
  vars:
    _accel_repair_operation: plan
    _accel_repair_arguments: {resume: "{{ _accel_result.steps | length > 0 }}"}
  when: _accel_plan.is_managed

- name: Check the plan against the cluster
  ansible.builtin.import_tasks: plan.yml

- name: Show the plan
  ansible.builtin.debug:
    msg: "{{ _accel_result.steps }}"
  changed_when: ansible_check_mode
  when: _accel_plan.is_managed and _accel_result.steps | length > 0

# An unfinished repair is claimed in any case, so that its Node records why it cannot continue.
- name: Fail a host whose repair cannot begin
  ansible.builtin.fail:
    msg: "{{ _accel_errors | join(' ') }}"
  vars:
    _accel_errors: "{{ ([_accel_repair.error] + _accel_result.precondition_errors) | select | list }}"
  when: _accel_plan.is_managed and _accel_errors | length > 0 and (_accel_result.queue != 'unfinished' or ansible_check_mode)

- name: Request a claim
  ansible.builtin.import_tasks: ../../maintenance/tasks/request_claim.yml
  when: _accel_plan.is_managed and not ansible_check_mode and _accel_result.queue != 'current'

- name: Repair the nodes within the limit
  ansible.builtin.include_role:
    name: accel.k8s.maintenance
    tasks_from: batches
  when: _accel_claim.operation | default('') == 'repair'
