---
galaxy_info:
  description: Fails each host with its cause, and shows all hosts in a table and a page
  author: accel.k8s maintainers
  license: GPL-3.0-or-later
  min_ansible_version: "2.22"
dependencies: []
