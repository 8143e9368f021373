---
distributions: [ubuntu]
vendors:
  amd: &in-kernel
    prerequisites: [linux-firmware]
    optional_prerequisites: ["linux-modules-extra-{kernel}"]
  intel: *in-kernel
  nvidia:
    default: distribution
    distribution:
      by_branch: true
      both:
        - nvidia-headless-{branch}-server{open}={version}
        - nvidia-utils-{branch}-server={version}
        - libnvidia-decode-{branch}-server={version}
        - libnvidia-encode-{branch}-server={version}
      signed:  # The module package must be the last item.
        - nvidia-headless-no-dkms-{branch}-server{open}={version}
        - nvidia-utils-{branch}-server={version}
        - libnvidia-decode-{branch}-server={version}
        - libnvidia-encode-{branch}-server={version}
        - linux-modules-nvidia-{branch}-server{open}-{kernel}
      nvswitch: ["nvidia-fabricmanager-{branch}|nvidia-fabricmanager={version}"]
      # Ubuntu's own package is preferred where it exists at the driver's version.
      nvswitch_direct:
        - nvidia-fabricmanager-{branch}|libnvidia-fmdrv1={version}
        - nvidia-fabricmanager-{branch}|nvidia-fabricmanager-direct
      nvlink5: &subnet-manager [nvlsm, infiniband-diags]
      nvlink5_optional: &infiniband-modules ["linux-modules-extra-{kernel}"]
      # Under `auto`, the repository of this source is added for nvlsm.
      nvlink5_source: nvidia
      hint: Ubuntu keeps only the newest version of a branch. For another, set accel_driver_nvidia_source to nvidia.
    nvidia:
      url: https://developer.download.nvidia.com/compute/cuda/repos/ubuntu{release}/{architecture}
      keys: {"20.04": 3bf863cc.pub, "22.04": 3bf863cc.pub, "24.04": 3bf863cc.pub, "26.04": 60DF8A40.pub}
      by_branch: true
      limited_releases: {"26.04": {oldest_branch: 595, default_branch: 595}}
      open: ["nvidia-open-{branch}|nvidia-open={version}"]
      proprietary: ["cuda-drivers-{branch}|cuda-drivers={version}"]
      # From 580, the name with the branch is Ubuntu's package, which depends on Ubuntu's driver.
      nvswitch: ["nvidia-fabricmanager|nvidia-fabricmanager-{branch}={version}"]
      nvswitch_direct: [nvidia-fabricmanager-direct, "libnvidia-fmdrv1={version}"]
      nvlink5: *subnet-manager
      nvlink5_optional: *infiniband-modules
