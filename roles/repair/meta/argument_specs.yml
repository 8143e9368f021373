---
argument_specs:
  main:
    short_description: Return faulty devices to service
    description: The opt-in flags and the limit are those of the role C(accel.k8s.maintenance).
    options:
      accel_repair_max_faulty_percent:
        description: No repair begins while more than this percentage of the cluster's accelerator nodes, and more than one, are faulty.
        type: int
        default: 20
      accel_repair_recurrence_hours:
        description: A card whose hardware fails twice within this many hours is disabled instead of repaired. 0 turns this rule off.
        type: int
        default: 24
