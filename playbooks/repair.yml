---
- name: Repair the nodes that have faulty devices
  hosts: "{{ lookup('accel.k8s._checked_hosts', 'all') }}"
  become: true
  gather_facts: false
  strategy: linear
  roles:
    - accel.k8s.repair
