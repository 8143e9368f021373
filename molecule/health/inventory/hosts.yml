---
all:
  vars:
    lab_extras: [client_certificate]
    accel_health_interval: 10
    accel_metrics: true
  hosts:
    nvidia:
      lab_cards: [{vendor: nvidia, model: H100, count: 8}]
      accel_health_interval: 30
    nvidia-2:
      lab_extras: [client_certificate, prometheus, python39]
      lab_cards: [{vendor: nvidia, model: H100, count: 8, root_ports: true}]
      ansible_python_interpreter: /opt/python3.9/bin/python3.9
    nvidia-record:
      lab_cards: [{vendor: nvidia, model: H100, count: 8, root_ports: true}]
    ascend:
      lab_cards: [{vendor: ascend, model: "910", count: 8, root_ports: true}]
    amd:
      lab_cards: [{vendor: amd, model: MI300X, count: 4, root_ports: true}]
    enflame:
      lab_cards: [{vendor: enflame, model: T10, count: 4, root_ports: true}]
    cambricon:
      lab_cards: [{vendor: cambricon, model: MLU370, count: 4, root_ports: true}]
    intel:
      lab_cards: [{vendor: intel, model: Flex 170, count: 2, root_ports: true}]
    gaudi:
      lab_cards: [{vendor: gaudi, model: Gaudi2, count: 4, root_ports: true}]
