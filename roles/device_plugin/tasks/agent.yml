---
# Installs the agent: as a service, or only its files if a DaemonSet runs it.
# Inputs: none.
# Outputs: _accel_agent_is_installed; _accel_agent_revision, which identifies the program and the config for a DaemonSet.
- name: Install the agent
  accel.k8s._agent:
    settings: "{{ ansible_facts.accel.settings }}"
    health_interval: "{{ accel_health_interval }}"
    tool_failure_timeout: "{{ accel_tool_failure_timeout }}"
    feature_file: "{{ _accel_feature_file if accel_label_output == 'nfd' else omit }}"
    metrics: "{{ _accel_metrics if accel_metrics | bool else omit }}"
    node:
      name: "{{ _accel_plan.node }}"
      kubeconfig: "{{ accel_agent_kubeconfig }}"
    service: "{{ _accel_plan.uses_agent_service }}"
    wait_timeout: "{{ accel_wait_timeout }}"
  vars:
    _accel_feature_file:
      labels: "{{ accel_labels }}"
      rules: "{{ accel_label_rules }}"
    _accel_metrics:
      address: "{{ accel_metrics_address }}"
      port: "{{ accel_metrics_port }}"
      interval: "{{ accel_metrics_interval }}"
  register:
    _accel_agent_is_installed: _task.result is not skipped
    _accel_agent_revision: _task.result.revision | default('')
