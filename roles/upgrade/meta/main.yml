---
galaxy_info:
  description: Changes the driver, the toolkit or the partitions on drained nodes, a few at a time
  author: accel.k8s maintainers
  license: GPL-3.0-or-later
  min_ansible_version: "2.22"
dependencies:
  - {role: accel.k8s.maintenance, tags: always}
