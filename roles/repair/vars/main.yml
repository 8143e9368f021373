---
_accel_operation: {name: repair, role: accel.k8s.repair, tasks_from: node}
# The longest regular sequence is reset, test, reboot, test and disable. A plan that has changed takes another round.
_accel_max_repair_rounds: 8
