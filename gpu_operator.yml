---
- name: Install, upgrade or remove NVIDIA's GPU Operator
  ansible.builtin.import_playbook: playbooks/gpu_operator.yml
