---
galaxy_info:
  description: Scans the host and finds its Node, changing nothing
  author: accel.k8s maintainers
  license: GPL-3.0-or-later
  min_ansible_version: "2.22"
dependencies:
  - {role: accel.k8s.settings, tags: always}
