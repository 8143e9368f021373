---
distributions: [debian]
vendors:
  amd:
    prerequisites: [firmware-amd-graphics]
    hint: Debian has firmware in non-free-firmware.
  intel:
    prerequisites: [firmware-intel-graphics|firmware-misc-nonfree]
    hint: Debian has firmware in non-free-firmware.
  nvidia:
    default: distribution
    distribution:
      branches: {"11": "470", "12": "535", "13": "550"}
      # The open modules of 535 and 550 do not compile on Debian's updated kernels, where pci_resize_resource has changed.
      avoid_early_open: true
      # Under `auto`, a node with an NVSwitch, or with a GPU that is too new for the branch, gets this source.
      fallback_source: nvidia
      marker_package: nvidia-smi
      open: ["nvidia-open-kernel-dkms={version}"]
      proprietary: ["nvidia-kernel-dkms={version}"]
      # Debian lets both modules be installed at once.
      open_conflicts: [nvidia-kernel-dkms, nvidia-kernel-support]
      proprietary_conflicts: [nvidia-open-kernel-dkms, nvidia-open-kernel-support]
      both:
        - nvidia-smi={version}
        - libcuda1={version}
        - libnvcuvid1={version}
        - libnvidia-encode1={version}
        - libnvidia-nvvm4={version}
        - nvidia-persistenced
      nvswitch: &fabric-manager ["nvidia-fabricmanager|nvidia-fabricmanager-{branch}={version}"]
      nvswitch_direct: &direct-fabric-manager [nvidia-fabricmanager-direct, "libnvidia-fmdrv1={version}"]
      nvlink5: &subnet-manager [nvlsm, infiniband-diags]
      hint: >-
        Debian has the driver in contrib, non-free and non-free-firmware. For another version, or a fabric manager,
        set accel_driver_nvidia_source to nvidia.
      build_hint: Set accel_driver_nvidia_flavour to proprietary, or accel_driver_nvidia_source to nvidia.
    nvidia:
      url: https://developer.download.nvidia.com/compute/cuda/repos/debian{release}/{architecture}
      keys: {"11": 3bf863cc.pub, "12": 3bf863cc.pub, "13": 8793F200.pub}
      by_branch: true
      limited_releases: {"13": {oldest_branch: 590, default_branch: 595}}
      open: ["nvidia-kernel-open-dkms={version}"]
      proprietary: ["nvidia-kernel-dkms={version}"]
      both: ["nvidia-driver-cuda={version}", nvidia-persistenced]
      nvswitch: *fabric-manager
      nvswitch_direct: *direct-fabric-manager
      nvlink5: *subnet-manager
      hint: NVIDIA's packages also need Debian's contrib.
