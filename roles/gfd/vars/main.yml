---
# A vendor's feature discovery writes these keys. The request removes them, by giving each the value null.
_accel_excluded_labels: "{{ _accel_vendor_labels | default(ansible_facts.accel.stack.ceded_labels) | default([]) }}"
_accel_label_request:
  node: "{{ _accel_plan.node }}"
  facts: "{{ ansible_facts.accel }}"
  labels: "{{ dict(_accel_excluded_labels | zip_longest([])) | combine(accel_labels) }}"
  rules: "{{ accel_label_rules }}"
  taints: "{{ accel_taints }}"
  take_over: "{{ accel_labels_take_over }}"
  feature_file: "{{ accel_label_output == 'nfd' }}"
  agent: "{{ accel_provider in ['agent', 'daemonset'] and accel_agent_kubeconfig != 'none' }}"
# The facts do not show an agent that this run installed after the scan.
_accel_has_feature_file: >-
  {{ ansible_check_mode or ansible_facts.accel.agent.feature_file or _accel_agent_is_installed | default(false) }}
_accel_label_error: >-
  {{ '' if not _accel_plan.is_managed
     else _accel_plan.scan_error or ('' if accel_label_output != 'nfd' or _accel_has_feature_file
     else 'The agent writes no feature file. Run the device_plugin role with accel_label_output set to nfd.') }}
