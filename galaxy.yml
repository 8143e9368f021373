---
namespace: accel
name: k8s
version: 0.2.0
readme: README.md
authors: [accel.k8s maintainers]
description: Takes Kubernetes nodes with accelerators from bare to schedulable, and keeps them so
license: [GPL-3.0-or-later]
repository: https://example.com/accel.k8s  # Galaxy requires one, and the collection has no public home yet
tags: [infrastructure, linux, kubernetes, gpu, npu, nvidia, ascend]
build_ignore:
  - ".*"
  - collections
  - molecule
  - tests
  - dist
  - Makefile
  - ansible.cfg
  - site.yml
  - verify.yml
  - status.yml
  - burn_in.yml
  - diagnostics.yml
  - accel-diagnostics
  - upgrade.yml
  - repair.yml
  - uninstall.yml
  - images.yml
  - build_images.yml
  - gpu_operator.yml
  - accel-report.html
  - inventory.ini
  - bench.json
  - pyproject.toml
  - requirements-dev.txt
