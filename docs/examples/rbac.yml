---
apiVersion: v1
kind: List
items:
  # The least that site.yml, verify.yml, status.yml, upgrade.yml, repair.yml, burn_in.yml and uninstall.yml need under
  # the providers agent and external. diagnostics.yml needs nothing. awx/ has smaller roles for single playbooks.
  # Bind it with: kubectl create clusterrolebinding accel-k8s --clusterrole=accel-k8s --user=NAME
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata:
      name: accel-k8s
    rules:
      - {apiGroups: [""], resources: [nodes], verbs: [get, list, patch]}
      # verify.yml, to say why a plugin's pod fails; every drain lists pods too.
      - {apiGroups: [""], resources: [pods, events], verbs: [list]}
      - {apiGroups: [""], resources: [pods/log], verbs: [get]}
      # upgrade.yml, repair.yml, uninstall.yml and site.yml's reboots, with accel_allow_drain.
      - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
      # uninstall.yml, for resources that the kubelet leaves on the Node.
      - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
      # verify.yml and status.yml, for Nodes whose devices a DRA driver serves.
      - {apiGroups: [resource.k8s.io], resources: [resourceslices], verbs: [list]}
      # accel_toolkit_runtime, and uninstall.yml.
      - {apiGroups: [node.k8s.io], resources: [runtimeclasses], verbs: [get, list, create, delete]}
  # Bind this too for accel_test_pods. A RoleBinding in accel_test_namespace is enough.
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata:
      name: accel-k8s-test-pods
    rules:
      - {apiGroups: [""], resources: [pods], verbs: [create, deletecollection]}
      - {apiGroups: [batch], resources: [jobs], verbs: [create, delete]}
  # Bind this too for the providers vendor and daemonset. Whoever may make these objects can become cluster-admin.
  # Installing NFD or the GPU Operator takes whatever its chart makes, on top of this.
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata:
      name: accel-k8s-daemonsets
    rules:
      - {apiGroups: [apps], resources: [daemonsets], verbs: &manage [get, list, create, patch, delete]}
      - {apiGroups: [batch], resources: [jobs], verbs: *manage}
      - {apiGroups: [""], resources: [serviceaccounts], verbs: *manage}
      - {apiGroups: [""], resources: [namespaces], verbs: [get, create, patch]}
      - {apiGroups: [apps], resources: [controllerrevisions], verbs: [list]}
      # For the plugins that call the API: Ascend's and Enflame's.
      - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles, clusterrolebindings], verbs: *manage}
      - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], verbs: [bind, escalate]}
