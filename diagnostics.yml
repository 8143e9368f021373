---
- name: Collect diagnostics from accelerator nodes
  ansible.builtin.import_playbook: playbooks/diagnostics.yml
