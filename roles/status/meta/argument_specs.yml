---
argument_specs:
  main:
    short_description: Show the health of every Node's devices
    description: Reads the Nodes from the API server, and reports on them as the report role does on hosts. It fails if a Node is faulty or unknown.
    options:
      accel_status_selector:
        description: A label selector, such as C(example.com/rack=r12), for the Nodes to report on. Empty means all.
        type: str
        default: ""
