---
accel_allow_drain: false
accel_allow_evict_unmanaged: false
accel_allow_evict_emptydir: false
accel_allow_kill: false
accel_allow_module_unload: false
accel_allow_reset: false
accel_drain_timeout: 600
accel_upgrade_max_nodes: 1
accel_upgrade_lease: 30
