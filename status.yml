---
- name: Report the health of accelerator Nodes
  ansible.builtin.import_playbook: playbooks/status.yml
