---
galaxy_info:
  description: Resets, reboots or disables faulty devices, and returns their nodes to service
  author: accel.k8s maintainers
  license: GPL-3.0-or-later
  min_ansible_version: "2.22"
dependencies:
  - {role: accel.k8s.discover, tags: always}
  - {role: accel.k8s.maintenance, tags: always}
