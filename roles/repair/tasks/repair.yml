---
- name: Collect the evidence, which a reset or a reboot destroys
  ansible.builtin.include_role:
    name: accel.k8s.diagnostics
    tasks_from: collect
    rolespec_validate: false
  when: not _accel_repair_is_resumed or _accel_repair.action in ['reset', 'reboot']

- name: Apply actions until none remains
  ansible.builtin.include_tasks: round.yml
  loop: "{{ range(_accel_max_repair_rounds) | list }}"
  loop_control:
    loop_var: _accel_repair_round

- name: Fail if the node needs a person
  ansible.builtin.fail:
    msg: "{{ _accel_repair.error or 'New faults keep appearing. Next: ' ~ _accel_repair.changes | map(attribute='change') | join(' ') }}"
  when: _accel_repair.action != 'none' or _accel_repair.error | length > 0

- name: Remove the repair's record
  ansible.builtin.import_tasks: run_operation.yml
  vars:
    _accel_repair_operation: finish

- name: Show the outcome
  ansible.builtin.debug:
    msg: "{{ _accel_repair.outcomes + _accel_evidence_lines }}"
  vars:
    _accel_evidence_lines: "{{ ['The evidence is in ' ~ _accel_diagnostics.archive] if _accel_diagnostics is defined else [] }}"

- name: Scan the repaired node
  ansible.builtin.import_tasks: ../../common/tasks/scan.yml

- name: Verify the node
  ansible.builtin.import_tasks: ../../maintenance/tasks/verify.yml
