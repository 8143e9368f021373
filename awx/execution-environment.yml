---
# ansible-builder build --file awx/execution-environment.yml --tag registry.example.com/accel-ee:0.2.0
# The collection itself comes with the project, so the image holds only what it needs.
version: 3
images:
  base_image:
    name: quay.io/fedora/fedora:44
dependencies:
  python_interpreter:
    package_system: python3.15
    python_path: /usr/bin/python3.15
  ansible_core:
    package_pip: ansible-core>=2.22
  ansible_runner:
    package_pip: ansible-runner>=2.4
  system:
    - openssh-clients [platform:rpm]
    - sshpass [platform:rpm]
# Copied as a tree, because the one file includes the other.
additional_build_files:
  - {src: ../requirements.txt, dest: accel}
  - {src: ../agent/requirements.txt, dest: accel/agent}
additional_build_steps:
  append_final:
    - COPY _build/accel /usr/share/accel
    - RUN $PYCMD -m pip install --no-cache-dir --requirement /usr/share/accel/requirements.txt
