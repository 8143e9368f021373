---
# Inputs: the variables below. Output: ansible_facts.accel, which _accel_plan follows.
- name: Scan for devices
  accel.k8s.device_scan:
    vendors: "{{ accel_vendors }}"
    custom: "{{ accel_custom }}"
    expect: "{{ accel_expect }}"
    timeout: "{{ accel_scan_timeout }}"
    mig_strategy: "{{ accel_mig_strategy }}"
    mixed_insertion: "{{ accel_mixed_insertion }}"
    resource_names: "{{ accel_resource_names }}"
    sharing: "{{ accel_sharing }}"
    pci_labels: "{{ accel_pci_labels }}"
    xid_ignore: "{{ accel_xid_ignore }}"
    xid_fatal: "{{ accel_xid_fatal }}"
    disabled_devices: "{{ accel_disabled_devices }}"
