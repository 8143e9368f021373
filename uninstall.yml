---
- name: Remove accel.k8s from the nodes
  ansible.builtin.import_playbook: playbooks/uninstall.yml
