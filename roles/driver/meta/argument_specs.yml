---
argument_specs:
  main:
    short_description: Install and load the drivers that are missing
    description: A working driver is not changed, and no module is unloaded. See docs/drivers.md.
    options:
      accel_driver_install:
        description: Install a missing driver. With V(false) an installed one is still loaded, and a missing one fails the host.
        type: bool
        default: true
      accel_driver_packages:
        description: By vendor, the packages of its driver, as C(name) or C(name=version), in place of the distribution's default packages.
        type: dict
        default: {}
      accel_driver_files:
        description: By vendor, a list of C(.deb) or C(.rpm) files, each with C(src), a path on the controller or a URL, and C(checksum).
        type: dict
        default: {}
      accel_driver_installer:
        description: By vendor (NVIDIA, Ascend, Enflame), its C(.run) file, with C(src) and C(checksum).
        type: dict
        default: {}
      accel_driver_firmware:
        description: By vendor (Ascend), its firmware's C(.run) file, with C(src) and C(checksum). It needs O(accel_allow_firmware).
        type: dict
        default: {}
      accel_driver_repository:
        description: >-
          A repository or mirror to add first, with C(url), C(key), a signing key's path on the controller or its https URL,
          and for apt C(suite) and optional C(components).
        type: dict
        default: {}
        options:
          url:
            description: The repository's URL.
            type: str
          key:
            description: Its signing key.
            type: str
          suite:
            description: For apt, its suite.
            type: str
          components:
            description: For apt, its components.
            type: list
            elements: str
      accel_driver_versions:
        description: >-
          By vendor, the desired driver version or a prefix of it, in quotes. site.yml reports an installed driver that differs,
          and upgrade.yml replaces it. The default is the version in an installer's name, or else any version.
        type: dict
        default: {}
      accel_driver_nvidia_version:
        description: The version of NVIDIA's driver. If set, it overrides the vendor's entry in O(accel_driver_versions).
        type: str
        default: ""
      accel_driver_ascend_version:
        description: The version of Ascend's driver. If set, it overrides the vendor's entry in O(accel_driver_versions).
        type: str
        default: ""
      accel_driver_enflame_version:
        description: The version of Enflame's driver. If set, it overrides the vendor's entry in O(accel_driver_versions).
        type: str
        default: ""
      accel_driver_cambricon_version:
        description: The version of Cambricon's driver. If set, it overrides the vendor's entry in O(accel_driver_versions).
        type: str
        default: ""
      accel_driver_nvidia_branch:
        description: >-
          The branch of a first installation when no version is given. Debian's own packages have only one. NVIDIA's repositories
          for Debian 13 and Ubuntu 26.04 lack 580, and give 595.
        type: str
        default: "580"
      accel_driver_nvidia_source:
        description: >-
          Whose packages to install, also from a mirror. V(auto) is NVIDIA's on the RHEL family and on Debian with an NVSwitch or
          a Blackwell GPU, and the distribution's elsewhere.
        type: str
        choices: [auto, distribution, nvidia]
        default: auto
      accel_driver_nvidia_flavour:
        description: >-
          The kernel module. V(auto) keeps an installed one that supports the GPUs, and otherwise takes the open one from Turing on,
          except from Debian's own packages.
        type: str
        choices: [auto, open, proprietary]
        default: auto
      accel_driver_nvidia_licence_token:
        description: For a vGPU guest, the path of its client configuration token on the controller. The file may be in a vault.
        type: str
        default: ""
      accel_allow_firmware:
        description: Permit flashing O(accel_driver_firmware) to the cards.
        type: bool
        default: false
      accel_allow_display_takeover:
        description: Permit blocking nouveau where it drives a display.
        type: bool
        default: false
