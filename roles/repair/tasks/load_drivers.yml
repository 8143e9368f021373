---
# After a boot the agent does this, unless it runs in a pod, which a repair pauses.
- name: Load the drivers, and create their control nodes
  accel.k8s._driver:
    operation: load
    drivers: "{{ ansible_facts.accel.drivers }}"
