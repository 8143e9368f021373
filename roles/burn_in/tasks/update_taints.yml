---
# Inputs: _accel_burn_in_step, and _accel_burn_in_request, which excludes the host if it is empty.
- name: Update the burn-in taints
  ansible.builtin.import_tasks: ../../common/tasks/cluster_call.yml
  vars:
    _accel_module: _burn_in_taints
    _accel_module_options:
      step: "{{ _accel_burn_in_step }}"
    _accel_request_id: burn-in-{{ _accel_burn_in_step }}
    _accel_title: update the burn-in taints
    _accel_request: "{{ _accel_burn_in_request if _accel_plan.is_accelerator_node else {} }}"
