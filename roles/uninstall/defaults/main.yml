---
accel_uninstall_driver: false
accel_uninstall_wait: true
