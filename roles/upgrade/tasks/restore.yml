---
- name: Load the drivers
  accel.k8s._driver:
    operation: load
    drivers: "{{ ansible_facts.accel.drivers }}"

- name: Restore the drivers' dependent modules and services
  accel.k8s._device_release:
    operation: restore_driver_services

- name: Scan the node with its drivers loaded
  ansible.builtin.import_tasks: ../../common/tasks/scan.yml

# A driver reload destroys the partitions, and a faulty driver could not report them.
- name: Compare the partitions with the inventory again
  ansible.builtin.import_role:
    name: accel.k8s.partition
    tasks_from: pending

- name: Change the partitions
  ansible.builtin.include_tasks: partitions.yml
  when: _accel_upgrade_plan.change_partitions

- name: Restore the other services that had the devices open
  accel.k8s._device_release:
    operation: restore_all_services

- name: Set up the node as site.yml does
  ansible.builtin.include_role:
    name: accel.k8s.{{ _accel_role }}
  loop: [driver, partition, toolkit]
  loop_control:
    loop_var: _accel_role

- name: Verify the node
  ansible.builtin.import_tasks: ../../maintenance/tasks/verify.yml
