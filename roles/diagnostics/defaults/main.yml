---
accel_diagnostics_directory: accel-diagnostics
accel_diagnostics_host: ""
accel_diagnostics_timeout: 300
accel_diagnostics_max_size_mib: 50
accel_diagnostics_days: 7
