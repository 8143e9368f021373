---
all:
  vars:
    accel_health_interval: 3600
    lab_extras: [runtimes]
    lab_rights: [accel-k8s-test-pods]
  hosts:
    gpu-1:
      lab_cards: &two_t4 [{vendor: nvidia, model: T4, count: 2}]
    gpu-2:
      lab_cards: [{vendor: nvidia, model: V100, count: 2}]
    gpu-3:
      lab_cards: &two_h100 [{vendor: nvidia, model: H100, count: 2}]
      lab_runtimes: [containerd-1.7, docker]
    gpu-4:
      lab_cards: *two_h100
    ascend:
      lab_cards: [{vendor: ascend, model: "910", count: 2}]
    enflame:
      lab_cards: [{vendor: enflame, model: T10, count: 2}]
    # The tests make these three look like someone else's, and keep their settings from verify.yml.
    operator:
      lab_cards: *two_t4
    shared:
      lab_cards: [{vendor: nvidia, model: T4, count: 3}]
      accel_sharing: [{resource: nvidia.com/gpu, replicas: 10}]
    sliced:
      lab_cards: [{vendor: nvidia, model: H100, slices: [3g.40gb, 2g.20gb]}]
      accel_mig_strategy: mixed
    plain:
      lab_cards: []
