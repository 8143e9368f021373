---
- name: Build the images that vendors ship as a Dockerfile and a program
  ansible.builtin.import_playbook: playbooks/build_images.yml
