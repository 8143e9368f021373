---
galaxy_info:
  description: Tasks that the other roles share
  author: accel.k8s maintainers
  license: GPL-3.0-or-later
  min_ansible_version: "2.17"
# Under include_role, these tasks would not see the defaults of the including role's dependencies.
dependencies:
  - {role: accel.k8s.settings, tags: always}
