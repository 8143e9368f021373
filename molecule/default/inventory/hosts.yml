---
all:
  hosts:
    nvidia:
      lab_cards: [{vendor: nvidia, model: H100, count: 8, driver: false}]
      accel_driver_repository: &repository
        url: http://10.77.0.1:8080
        suite: ./
        key: /run/accel-lab/work/repository/key.asc
      accel_toolkit_runtime: true
      accel_toolkit_repository: *repository
    ascend:
      lab_cards: [{vendor: ascend, model: "910", count: 8}]
    enflame:
      lab_cards: [{vendor: enflame, model: T10, count: 8}]
      lab_cgroup_driver: cgroupfs
    cambricon:
      lab_cards: [{vendor: cambricon, model: MLU100, count: 4}]
      accel_custom:
        - resource: mlu100.com/i915
          match: ^cambricon_c10Dev[0-9]+$
    plain:
      lab_cards: []
