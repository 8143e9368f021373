---
# The nodes of `make bench`. This is no scenario: timings are never tests.
all:
  vars:
    lab_extras: [stock_collections]
  hosts:
    gpus-8:
      lab_cards: [{vendor: nvidia, model: H100, count: 8}]
    gpus-64:
      lab_cards: [{vendor: nvidia, model: H100, count: 64}]
    gpus-64x48:
      lab_cards: [{vendor: nvidia, model: H100, count: 64}]
      accel_sharing: [{resource: nvidia.com/gpu, replicas: 48}]
