---
- name: Label each Node with the stock module
  hosts: all
  gather_facts: false
  vars:
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  tasks:
    - name: Label the Node
      kubernetes.core.k8s:
        state: patched
        kind: Node
        name: "{{ inventory_hostname }}"
        definition:
          metadata:
            labels:
              example.com/stock-rack: "{{ rack }}"
