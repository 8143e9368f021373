---
accel_repair_max_faulty_percent: 20
accel_repair_recurrence_hours: 24
