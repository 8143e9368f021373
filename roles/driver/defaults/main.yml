---
accel_driver_install: true
accel_driver_packages: {}
accel_driver_repository: {}
accel_driver_versions: {}
accel_driver_nvidia_version: ""
accel_driver_ascend_version: ""
accel_driver_enflame_version: ""
accel_driver_cambricon_version: ""
accel_driver_nvidia_branch: "580"
accel_driver_nvidia_source: auto
accel_driver_nvidia_flavour: auto
accel_driver_nvidia_licence_token: ""
accel_allow_firmware: false
accel_allow_display_takeover: false
