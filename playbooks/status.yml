---
- name: Report the health of accelerator Nodes
  hosts: "{{ lookup('accel.k8s._checked_hosts', 'localhost') }}"
  become: false
  gather_facts: false
  strategy: linear
  roles:
    - accel.k8s.status
