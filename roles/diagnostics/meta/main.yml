---
galaxy_info:
  description: Fetches one archive of evidence from each node, changing nothing
  author: accel.k8s maintainers
  license: GPL-3.0-or-later
  min_ansible_version: "2.22"
dependencies:
  - {role: accel.k8s.settings, tags: always}
