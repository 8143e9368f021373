---
argument_specs:
  main:
    short_description: Fetch one archive of evidence from each node
    description: Collects what a support case or a return needs, and changes nothing on the node. repair.yml uses these variables too.
    options:
      accel_diagnostics_directory:
        description: The directory for the archives. On the controller, a relative path is resolved from the directory in which Ansible was started.
        type: str
        default: accel-diagnostics
      accel_diagnostics_host:
        description: An inventory host, such as a file server, that has that directory. Empty means the controller.
        type: str
        default: ""
      accel_diagnostics_timeout:
        description: Seconds that all commands and reads on a node may take, after the scan.
        type: int
        default: 300
      accel_diagnostics_max_size_mib:
        description: The limit on a node's collected content, before compression. The largest items are truncated.
        type: int
        default: 50
      accel_diagnostics_days:
        description: How many days of the journal to collect.
        type: int
        default: 7
