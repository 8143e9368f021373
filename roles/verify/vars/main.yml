---
# To describe the current state, wait only for the Node's status to catch up with its kubelet.
_accel_kubelet_timeout: "{{ 0 if _accel_verify_current_state else accel_wait_timeout }}"
_accel_node_timeout: "{{ [accel_wait_timeout | float, 20] | min if _accel_verify_current_state else accel_wait_timeout }}"
_accel_test_pod_settings:
  image: "{{ accel_test_image }}"
  command: "{{ accel_test_command }}"
  namespace: "{{ accel_test_namespace }}"
  runtime_class: "{{ accel_test_runtime_class }}"
  timeout: "{{ accel_test_timeout }}"
  images: "{{ accel_images }}"
  registry: "{{ accel_image_registry }}"
  pull_secrets: "{{ accel_image_pull_secrets }}"
