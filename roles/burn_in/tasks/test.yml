---
# Needs no API server, and does not fail for a device's result.
# Inputs, which override the public variables: _accel_burn_in_devices, _accel_burn_in_level.
# Outputs: _accel_burn_in.devices, each with id, status and reason; _accel_burn_in.verdict, for the node.
- name: Start the burn-in
  accel.k8s._burn_in:
    settings:
      level: "{{ _accel_burn_in_level | default(accel_burn_in_level) }}"
      seconds: "{{ accel_burn_in_seconds }}"
      devices: "{{ _accel_burn_in_devices | default(accel_burn_in_devices) }}"
      tolerance_percent: "{{ accel_burn_in_tolerance_percent }}"
      vendor_tools: "{{ accel_burn_in_vendor_tools }}"
      commands: "{{ accel_burn_in_commands }}"
      tool_timeout: "{{ accel_burn_in_timeout }}"
  register: _accel_burn_in_job

- name: Wait for the burn-in
  accel.k8s._burn_in:
    job_id: "{{ _accel_burn_in_job.job_id | default('') }}"
  register: _accel_burn_in
