---
# Removes the handlers, toolkits, CDI specs and RuntimeClasses, regardless of the inventory. No inputs or outputs.
- name: Inspect the toolkits of all vendors
  ansible.builtin.import_tasks: run_operation.yml
  vars:
    _accel_toolkit_operation: inspect
    _accel_toolkit_title: Inspect the toolkits of all vendors
    _accel_toolkit_vendors: "{{ _accel_plan.runtime_vendors }}"

- name: Restore the container runtime's config after the handler's pods have terminated
  accel.k8s._vendor_runtime:
    vendor: "{{ item.vendor }}"
    state: absent
    is_managed: "{{ item.is_managed }}"
  loop: "{{ _accel_toolkits | selectattr('is_modified') }}"
  loop_control:
    label: "{{ item.vendor }}"
  throttle: "{{ _accel_toolkit_throttle }}"
  register: _accel_deregistration
  until: _accel_deregistration.pods is not defined
  retries: "{{ (accel_wait_timeout | float / 3) | int + 1 }}"
  delay: 2

- name: Remove the toolkits
  accel.k8s._toolkit:
    operation: remove
    family: "{{ ansible_facts.accel.distribution.family }}"

- name: Remove the CDI specs
  accel.k8s._cdi_specs:
    state: absent

- name: Delete the RuntimeClasses that no other Node needs
  ansible.builtin.include_tasks: runtime_classes.yml
  vars:
    # All of the Node's vendors: a class may have been kept for this Node, although it has no toolkit.
    _accel_class_names: >-
      {{ _accel_toolkits | selectattr('is_modified') | map(attribute='vendor')
         | union(ansible_facts.accel.drivers | select('in', _accel_plan.runtime_vendors) | list) }}
    _accel_class_state: absent
  when: _accel_class_names | length > 0 and _accel_plan.is_accelerator_node
