---
- name: Test the idle devices of accelerator nodes
  ansible.builtin.import_playbook: playbooks/burn_in.yml
