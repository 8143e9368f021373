---
- name: The least that a play can do
  hosts: all
  become: true
  gather_facts: false
  tasks:
    - name: Ping
      ansible.builtin.ping:
