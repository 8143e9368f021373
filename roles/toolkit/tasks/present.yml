---
- name: Write the CDI specs
  accel.k8s._cdi_specs:
    settings: "{{ ansible_facts.accel.settings }}"
    links_at_boot: "{{ _accel_plan.create_links_at_boot }}"
  when: _accel_plan.write_cdi_specs

- name: Set up the vendors' runtimes
  ansible.builtin.include_tasks: runtimes.yml
  when: _accel_plan.runtime_handlers | length > 0
