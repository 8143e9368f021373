---
- name: Return faulty devices to service
  ansible.builtin.import_playbook: playbooks/repair.yml
