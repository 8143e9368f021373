---
all:
  hosts:
    shared:
      lab_cards:
        - {vendor: nvidia, model: T4, count: 2}
        - {vendor: nvidia, model: A100}
        - {vendor: ascend, model: "910"}
      lab_extras: [prometheus]
      accel_sharing:
        - {resource: nvidia.com/gpu, select: "model == 'Tesla T4'", replicas: 4, rename: nvidia.com/gpu.shared}
        - {resource: huawei.com/Ascend910, replicas: 2}
      accel_metrics: true
      accel_metrics_interval: 3
    mig:
      lab_cards: [{vendor: nvidia, model: H100, count: 2}]
      lab_extras: [mps]
      accel_mig_strategy: mixed
