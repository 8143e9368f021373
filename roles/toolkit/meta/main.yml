---
galaxy_info:
  description: Writes CDI specs, and where it is needed installs and registers a vendor's container runtime
  author: accel.k8s maintainers
  license: GPL-3.0-or-later
  min_ansible_version: "2.22"
dependencies:
  - {role: accel.k8s.discover, tags: always}
