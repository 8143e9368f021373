---
accel_operator_state: present
accel_operator_namespace: gpu-operator
accel_operator_chart: https://helm.ngc.nvidia.com/nvidia
accel_operator_version: v26.7.0
accel_operator_driver: auto
accel_operator_mig_manager: true
accel_operator_vgpu: {}
accel_operator_values: {}
accel_allow_force_delete: false
accel_list_operator: false
