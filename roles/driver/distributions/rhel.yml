---
distributions: [rhel, rocky, almalinux, centos, ol]
vendors:
  amd: &in-kernel
    prerequisites: [linux-firmware]
  intel: *in-kernel
  nvidia:
    default: nvidia
    # These distributions have no driver of their own, so this is for a node that lists a copy of NVIDIA's repository.
    distribution: &packages
      by_branch: true
      open: ["kmod-nvidia-open-dkms={version}"]
      proprietary: ["kmod-nvidia-latest-dkms={version}"]
      both: ["nvidia-driver-cuda={version}", "nvidia-persistenced={version}"]
      nvswitch: ["nvidia-fabricmanager|nvidia-fabric-manager={version}"]
      nvswitch_direct: [nvidia-fabricmanager-direct, "libnvidia-fmdrv={version}"]
      nvlink5: [nvlsm, infiniband-diags]
      hint: The packages also need dkms, from EPEL.
    nvidia:
      <<: *packages
      url: https://developer.download.nvidia.com/compute/cuda/repos/rhel{release}/{architecture}
      keys: {"8": D42D0685.pub, "9": D42D0685.pub, "10": CDF6BA43.pub}
