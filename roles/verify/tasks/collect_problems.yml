---
# Fails no host, because a fault on the node must be reported before a cluster that does not answer.
# Inputs: _accel_scan_is_current, _accel_accept_not_ready, _accel_verify_current_state.
# Outputs, for _assert_host_healthy and the report role: _accel_verification_result, _accel_calls.
- name: Verify the host
  accel.k8s._verify_host:
    provider: "{{ accel_provider }}"
    wait: "{{ _accel_kubelet_timeout }}"
    accept: "{{ accel_verify_accept }}"
    accept_not_ready: "{{ _accel_accept_not_ready }}"
    reuse_scan: "{{ _accel_plan.reuse_scan }}"
    request_id: verify-node
    request:
      node: "{{ accel_node_name | string }}"
      labels: "{{ accel_labels }}"
      rules: "{{ accel_label_rules }}"
      timeout: "{{ _accel_node_timeout }}"
      test: "{{ _accel_test_pod_settings if accel_test_pods | bool else {} }}"
  ignore_unreachable: true
  register: _accel_verification_result

- name: Verify the Nodes
  ansible.builtin.import_tasks: ../../common/tasks/send_requests.yml
  vars:
    _accel_module: _verify_cluster
    _accel_request_id: verify-node
    _accel_title: verify the Node
    _accel_request_variable: _accel_verification_result
