---
- name: List the images and files that the inventory needs
  ansible.builtin.import_playbook: playbooks/images.yml
