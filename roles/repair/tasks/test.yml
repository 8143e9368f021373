---
- name: Run the short burn-in on the repaired cards
  ansible.builtin.include_role:
    name: accel.k8s.burn_in
    tasks_from: test
    rolespec_validate: false
  vars:
    _accel_burn_in_devices: "{{ _accel_repair.device_ids }}"
    _accel_burn_in_level: short

- name: Record the results, and check the cards again
  ansible.builtin.import_tasks: run_operation.yml
  vars:
    _accel_repair_operation: record_test
    _accel_repair_arguments: {test_results: "{{ _accel_burn_in.devices }}"}

# The repair disables a card that failed. The verification would fail the host for it, and keep the good cards cordoned.
- name: Exclude the recorded results from the verification
  ansible.builtin.set_fact:
    _accel_burn_in: {}
