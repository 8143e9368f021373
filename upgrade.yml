---
- name: Upgrade accelerator nodes, a few at a time
  ansible.builtin.import_playbook: playbooks/upgrade.yml
