---
all:
  vars:
    lab_extras: [runtimes, stacks]
    lab_rights: [cluster-admin]  # for Helm
    accel_provider: vendor
    accel_image_archives: /run/accel-lab/work/images
    accel_nfd_chart: /run/accel-lab/work/charts/nfd
    accel_nfd_values:  # only these two are sent its image
      worker:
        affinity:
          nodeAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              nodeSelectorTerms:
                - matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [nvidia, others]}]
    accel_operator_chart: /run/accel-lab/work/charts/gpu-operator
    accel_helm: /run/accel-lab/work/helm
    accel_stack_timeout: 60
    accel_toolkit_repository:
      url: http://10.77.0.1:8080
      suite: ./
      key: /run/accel-lab/work/repository/key.asc
  hosts:
    nvidia:
      lab_cards: [{vendor: nvidia, model: H100, count: 2}]
      lab_runtimes: [containerd-1.7]
      accel_sharing: [{resource: nvidia.com/gpu, replicas: 3}]
      accel_dcgm_exporter: true
      accel_labels: {nvidia.com/gpu.deploy.operands: "false"}
    others:
      lab_cards:
        - {vendor: ascend, model: "910", count: 2}
        - {vendor: enflame, model: T10, count: 3}
        - {vendor: cambricon, model: MLU370}
        - {vendor: intel, model: Flex 170, count: 2}
      accel_feature_discovery: oneshot
    mlu100:
      lab_cards: [{vendor: cambricon, model: MLU100, count: 4}]
      accel_provider: daemonset
      accel_custom: [{resource: mlu100.com/i915, match: "^cambricon_c10Dev[0-9]+$"}]
    switch:
      lab_cards: [{vendor: amd, model: MI210, count: 2}, {vendor: nvidia, model: T4}]
      accel_provider: agent
      accel_vendors: [amd]  # the T4 is for the operator's tests
