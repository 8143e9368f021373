---
# What the scenarios share. They run inside a lab that `make test` starts for each.
ansible:
  executor:
    backend: ansible-playbook
    args:
      ansible_playbook: ["--inventory=${MOLECULE_SCENARIO_DIRECTORY}/inventory"]
  env:
    ANSIBLE_COLLECTIONS_PATH: "${MOLECULE_PROJECT_DIRECTORY}/collections"
  cfg:
    defaults:
      interpreter_python: auto_silent
      display_skipped_hosts: false
      forks: 20
    connection:
      pipelining: true
  playbooks:
    converge: ../../site.yml
prerun: false
dependency:
  name: galaxy
  enabled: false
verifier:
  name: testinfra
  options:
    ansible-inventory: "${MOLECULE_SCENARIO_DIRECTORY}/inventory"
    verbose: true
    durations: "5"
