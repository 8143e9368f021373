---
argument_specs:
  main:
    short_description: Test each idle device
    description: Loads the healthy devices that nothing uses, checks their results and compares them. It changes no device setting.
    options:
      accel_burn_in_level:
        description: Selects the duration of the load, and the level of the vendor's diagnostics.
        type: str
        choices: [short, long]
        default: short
      accel_burn_in_seconds:
        description: The duration of the load. 0 means 10 seconds for V(short), and 600 for V(long).
        type: int
        default: 0
      accel_burn_in_devices:
        description: The ids or PCI addresses of the devices to test. Empty means all.
        type: list
        elements: str
        default: []
      accel_burn_in_tolerance_percent:
        description: A card fails if a measurement is more than this far below the median of its siblings. 100 turns the comparison off.
        type: int
        default: 20
      accel_burn_in_vendor_tools:
        description: Also run DCGM's diagnostics or the ROCm Validation Suite, where they are installed.
        type: bool
        default: true
      accel_burn_in_commands:
        description: By vendor, a shell command that tests the device in C(ACCEL_DEVICE_ID), and exits with 0 if it passes.
        type: dict
        default: {}
      accel_burn_in_timeout:
        description: The seconds that one run of a vendor's diagnostics or of such a command may take.
        type: int
        default: 3600
      accel_burn_in_required:
        description: Keep a Node tainted until it passes. site.yml taints a new Node, and burn_in.yml one that fails.
        type: bool
        default: false
      accel_burn_in_accept_untested:
        description: Remove that taint even if there is no test for a device. The device is still reported as untested.
        type: bool
        default: false
