---
argument_specs:
  main:
    short_description: The opt-in flags and the limit for taking nodes out of service
    description: If a node needs a flag that is not set, the run stops before it changes anything, and names the variable.
    options:
      accel_allow_drain:
        description: Permits a cordon and evictions. Disruption budgets are always respected.
        type: bool
        default: false
      accel_allow_evict_unmanaged:
        description: Permits evicting pods that no controller would recreate.
        type: bool
        default: false
      accel_allow_evict_emptydir:
        description: Permits evicting pods that have an C(emptyDir) on disk, whose data is lost.
        type: bool
        default: false
      accel_allow_kill:
        description: Permits terminating processes outside pods that have a device open, with SIGTERM and 20 seconds later SIGKILL.
        type: bool
        default: false
      accel_allow_module_unload:
        description: Permits unloading the driver's kernel modules, and those that depend on them.
        type: bool
        default: false
      accel_allow_reset:
        description: Permits repair.yml to reset a faulty device, with the devices that must be reset together with it.
        type: bool
        default: false
      accel_drain_timeout:
        description: Seconds to wait for the eviction of a node's pods.
        type: int
        default: 600
      accel_upgrade_max_nodes:
        description: How many of a cluster's nodes may be out of service at once, over all runs. The lowest value in use applies.
        type: int
        default: 1
      accel_upgrade_lease:
        description: Seconds without a renewal after which a run's lease expires, and another run may finish its nodes.
        type: int
        default: 30
