---
accel_burn_in_level: short
accel_burn_in_seconds: 0
accel_burn_in_devices: []
accel_burn_in_tolerance_percent: 20
accel_burn_in_vendor_tools: true
accel_burn_in_commands: {}
accel_burn_in_timeout: 3600
accel_burn_in_accept_untested: false
