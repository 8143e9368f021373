---
- name: Make accelerator nodes schedulable
  ansible.builtin.import_playbook: playbooks/site.yml
