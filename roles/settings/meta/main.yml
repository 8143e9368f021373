---
galaxy_info:
  description: Holds and checks the variables that all roles share
  author: accel.k8s maintainers
  license: GPL-3.0-or-later
  min_ansible_version: "2.22"
dependencies: []
