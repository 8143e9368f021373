---
all:
  vars:
    lab_extras: [client_certificate, cuda]
    accel_burn_in_seconds: 1
    accel_health_interval: 10
    accel_upgrade_lease: 5
    accel_diagnostics_directory: /run/accel-lab/work/diagnostics
  hosts:
    gpu-1:
      lab_cards: [{vendor: nvidia, model: H100, count: 8}]
    gpu-2:
      lab_cards: [{vendor: nvidia, model: H100, count: 2}]
    gpu-3:
      lab_cards: [{vendor: nvidia, model: H100, count: 2}]
      accel_mig_strategy: mixed
      accel_mig_layout: [{instances: {3g.40gb: 2}}]
    ascend:
      lab_cards: [{vendor: ascend, model: "910", count: 4}]
    amd:
      lab_cards: [{vendor: amd, model: MI300X, count: 2}]
