---
accel_test_image: ""
accel_test_command: []
accel_test_namespace: default
accel_test_runtime_class: ""
accel_test_timeout: 300
