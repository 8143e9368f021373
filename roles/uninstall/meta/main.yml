---
galaxy_info:
  description: Removes what site.yml put on the node and in the cluster
  author: accel.k8s maintainers
  license: GPL-3.0-or-later
  min_ansible_version: "2.22"
dependencies:
  - {role: accel.k8s.maintenance, tags: always}
  - {role: accel.k8s.discover, tags: always}
