---
# The fleet of `make bench`.
all:
  vars:
    lab_extras: [stock_collections, stacks]
    lab_rights: [accel-k8s-daemonsets]
    lab_cards: [{vendor: nvidia, model: H100, count: 8}]
  hosts:
    gpu-01: {}
    gpu-02: {}
    gpu-03: {}
    gpu-04: {}
    gpu-05: {}
    gpu-06: {}
    gpu-07: {}
    gpu-08: {}
    gpu-09: {}
    gpu-10: {}
    gpu-11: {}
    gpu-12: {}
    gpu-13: {}
    gpu-14: {}
    gpu-15: {}
    gpu-16: {}
    gpu-17: {}
    gpu-18: {}
    gpu-19: {}
    gpu-20: {}
