---
# kubectl apply --filename awx/status-account.yml
# An account for status.yml alone.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: ServiceAccount
    metadata: {name: accel-status, namespace: kube-system}
  - apiVersion: v1
    kind: Secret
    type: kubernetes.io/service-account-token
    metadata:
      name: accel-status
      namespace: kube-system
      annotations: {kubernetes.io/service-account.name: accel-status}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata: {name: accel-status}
    rules:
      - {apiGroups: [""], resources: [nodes], verbs: [list]}
      # For Nodes whose devices a DRA driver serves.
      - {apiGroups: [resource.k8s.io], resources: [resourceslices], verbs: [list]}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata: {name: accel-status}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: accel-status}
    subjects: [{kind: ServiceAccount, name: accel-status, namespace: kube-system}]
