---
galaxy_info:
  description: Shows the health of every Node's devices, from the API server alone
  author: accel.k8s maintainers
  license: GPL-3.0-or-later
  min_ansible_version: "2.22"
dependencies:
  - {role: accel.k8s.settings, tags: always}
  # Only for its variables.
  - {role: accel.k8s.report, when: false}
