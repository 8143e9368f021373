---
# kubectl apply --filename awx/repair-account.yml
# An account for repair.yml under the provider agent. The provider daemonset needs the roles in docs/examples/rbac.yml.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: ServiceAccount
    metadata: {name: accel-repair, namespace: kube-system}
  - apiVersion: v1
    kind: Secret
    type: kubernetes.io/service-account-token
    metadata:
      name: accel-repair
      namespace: kube-system
      annotations: {kubernetes.io/service-account.name: accel-repair}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata: {name: accel-repair}
    rules:
      # The cordon, the labels, and the limit on nodes under maintenance.
      - {apiGroups: [""], resources: [nodes], verbs: [get, list, patch]}
      - {apiGroups: [""], resources: [pods], verbs: [list]}
      # With accel_allow_drain.
      - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata: {name: accel-repair}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: accel-repair}
    subjects: [{kind: ServiceAccount, name: accel-repair, namespace: kube-system}]
