---
- name: Verify accelerator nodes
  ansible.builtin.import_playbook: playbooks/verify.yml
