---
_accel_permissions:
  drain: "{{ accel_allow_drain | bool }}"
  evict_unmanaged: "{{ accel_allow_evict_unmanaged | bool }}"
  evict_emptydir: "{{ accel_allow_evict_emptydir | bool }}"
  kill: "{{ accel_allow_kill | bool }}"
  module_unload: "{{ accel_allow_module_unload | bool }}"
  reboot: "{{ accel_allow_reboot | bool }}"
  reset: "{{ accel_allow_reset | bool }}"
# The keys of each request are in plugins/module_utils/_maintenance/requests.py.
_accel_change_request:
  node: "{{ _accel_plan.node }}"
  operation: "{{ _accel_operation.name }}"
  changes: "{{ _accel_changes }}"
  boot_id: "{{ ansible_facts.accel.host.boot_id }}"
  resources: "{{ ansible_facts.accel.resources | list }}"
  allow: "{{ _accel_permissions }}"
  timeout: "{{ accel_drain_timeout }}"
_accel_reboot_changes:
  - {part: "{{ _accel_reboot_role | default('driver') }}", change: "{{ _accel_reboot_reason }}", vendors: [], reboot: true}
_accel_claim_request_id: maintenance-claim
