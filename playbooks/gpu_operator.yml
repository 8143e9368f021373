---
- name: Install, upgrade or remove NVIDIA's GPU Operator
  hosts: all
  become: true
  gather_facts: false
  roles:
    - accel.k8s.gpu_operator
