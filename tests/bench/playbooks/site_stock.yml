---
# From a working driver to allocatable GPUs, with stock modules. It gathers few facts, and asks the cluster once where it can.
- name: Enable GPUs by hand
  hosts: all
  become: true
  gather_facts: false
  tasks:
    - name: Learn the distribution
      ansible.builtin.setup:
        gather_subset: ["!all", "!min", distribution]

    - name: Remove nvidia-docker 1
      ansible.builtin.apt:
        name: nvidia-docker
        state: absent

    - name: Add the repository's key
      ansible.builtin.copy:
        src: "{{ key }}"
        dest: /etc/apt/keyrings/toolkit.asc
        mode: "0644"

    - name: Add the repository
      ansible.builtin.apt_repository:
        repo: deb [signed-by=/etc/apt/keyrings/toolkit.asc] {{ repository }} ./
        filename: toolkit-{{ ansible_facts.distribution | lower }}

    - name: Install the runtime
      ansible.builtin.apt:
        name: [nvidia-container-toolkit, nvidia-container-toolkit-base, libnvidia-container-tools, libnvidia-container1]
      register: runtime

    - name: Fetch the plugin's image, as the kubelet would if the lab had a registry
      ansible.builtin.shell: busybox wget -qO- {{ repository }}/plugin.tar | ctr --namespace k8s.io images import -
      when: runtime is changed

    - name: Make it containerd's default
      ansible.builtin.blockinfile:
        path: /etc/containerd/config.toml
        block: |
          [plugins."io.containerd.grpc.v1.cri".containerd]
            default_runtime_name = "nvidia"
          [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.nvidia]
            runtime_type = "io.containerd.runc.v2"
          [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.nvidia.options]
            BinaryName = "/usr/bin/nvidia-container-runtime"
            SystemdCgroup = true
      notify: Restart containerd

    - name: Restart it before the plugin starts
      ansible.builtin.meta: flush_handlers

    - name: Ask for the cards
      ansible.builtin.command: nvidia-smi --query-gpu=name --format=csv
      changed_when: false
      register: cards

    - name: Work on the cluster
      delegate_to: localhost
      become: false
      block:
        - name: Label the Node
          kubernetes.core.k8s:
            state: patched
            kind: Node
            name: "{{ inventory_hostname }}"
            definition:
              metadata:
                labels:
                  GPU: "true"
                  nvidia.com/gpu.product: "{{ cards.stdout_lines[1] | replace(' ', '-') }}"
                  nvidia.com/gpu.count: "{{ (cards.stdout_lines | length - 1) | string }}"

        - name: Deploy the device plugin
          kubernetes.core.k8s:
            definition:
              apiVersion: apps/v1
              kind: DaemonSet
              metadata: {name: nvidia-device-plugin, namespace: kube-system}
              spec:
                selector: {matchLabels: {name: nvidia-device-plugin}}
                template:
                  metadata: {labels: {name: nvidia-device-plugin}}
                  spec:
                    nodeSelector: {GPU: "true"}
                    automountServiceAccountToken: false
                    containers:
                      - name: plugin
                        image: "{{ 'nvidia-device-plugin' | accel.k8s._image({}, '') }}"
                        command: [nvidia-device-plugin]
                        env: [{name: NVIDIA_VISIBLE_DEVICES, value: all}]
                        volumeMounts: [{name: sockets, mountPath: /var/lib/kubelet/device-plugins}]
                    volumes: [{name: sockets, hostPath: {path: /var/lib/kubelet/device-plugins}}]
          run_once: true  # noqa: run-once[task]

        - name: Wait until every Node offers its GPUs
          kubernetes.core.k8s_info:
            kind: Node
            label_selectors: [GPU=true]
          register: listed
          until: listed.resources | map(attribute='status.allocatable') | map('list') | map('intersect', ['nvidia.com/gpu']) is all
          retries: 60
          delay: 1
          run_once: true  # noqa: run-once[task]
  handlers:
    - name: Restart containerd
      ansible.builtin.systemd_service:
        name: containerd
        state: restarted
