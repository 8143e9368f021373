---
all:
  vars:
    lab_extras: [runtimes]
    accel_toolkit_repository:
      url: http://10.77.0.1:8080
      suite: ./
      key: /run/accel-lab/work/repository/key.asc
  hosts:
    one-six:
      lab_cards: [{vendor: nvidia, model: H100, count: 2}]
      accel_toolkit_runtime: true
      accel_toolkit_nvidia_version: 1.19.0-1
    one-seven:
      lab_cards: [{vendor: nvidia, model: T4}]
      lab_runtimes: [containerd-1.7, docker]
    two:
      lab_cards: [{vendor: ascend, model: "910"}, {vendor: enflame, model: T10}]
      lab_runtimes: [containerd-2]
