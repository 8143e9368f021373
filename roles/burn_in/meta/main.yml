---
galaxy_info:
  description: Tests each idle device, and keeps a Node tainted until it passes
  author: accel.k8s maintainers
  license: GPL-3.0-or-later
  min_ansible_version: "2.22"
dependencies:
  - {role: accel.k8s.settings, tags: always}
