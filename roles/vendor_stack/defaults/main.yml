---
accel_namespace: kube-system
accel_feature_discovery: continuous
accel_allow_runtime_class: false
accel_nfd_chart: oci://registry.k8s.io/nfd/charts/node-feature-discovery
accel_nfd_values: {}
accel_image_builds: []
accel_image_builder: docker
accel_image_build_host: localhost
