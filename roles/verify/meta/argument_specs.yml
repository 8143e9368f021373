---
argument_specs:
  main:
    short_description: Find the first failed stage between a card and a pod
    description: Verifies each node's devices from the PCI bus to its labels, and fails the host at the first failed stage. It changes nothing on nodes.
    options:
      accel_verify_accept:
        description: Problem codes to tolerate. They are shown as warnings, and do not fail the host in this role.
        type: list
        elements: str
        default: []
      accel_test_pods:
        description: On each node without an error, run a pod that gets a device and one that must see none.
        type: bool
        default: false
      accel_test_image:
        description: The image of the pod that gets a device. Empty means C(test-cuda) of C(accel_images) on NVIDIA, and C(test-probe) elsewhere.
        type: str
        default: ""
      accel_test_command:
        description: That pod's command, as a list or as one line. Exit status 0 passes.
        type: raw
        default: []
      accel_test_namespace:
        description: The namespace of the test pods.
        type: str
        default: default
      accel_test_runtime_class:
        description: The RuntimeClass of the pod that gets a device, where another plugin needs one.
        type: str
        default: ""
      accel_test_timeout:
        description: Seconds for a test pod to pull its image and terminate.
        type: float
        default: 300
