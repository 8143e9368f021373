---
- name: Label every Node in one call
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Label the Nodes
      accel.k8s.node_labels:
        nodes: "{{ groups.all | map('regex_replace', '^', 'node=') }}"
        labels:
          example.com/rack: "{{ rack }}"
