---
# kubectl apply --filename awx/burn-in-account.yml
# An account for burn_in.yml alone.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: ServiceAccount
    metadata: {name: accel-burn-in, namespace: kube-system}
  - apiVersion: v1
    kind: Secret
    type: kubernetes.io/service-account-token
    metadata:
      name: accel-burn-in
      namespace: kube-system
      annotations: {kubernetes.io/service-account.name: accel-burn-in}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata: {name: accel-burn-in}
    rules:
      # The taints.
      - {apiGroups: [""], resources: [nodes], verbs: [get, list, patch]}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata: {name: accel-burn-in}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: accel-burn-in}
    subjects: [{kind: ServiceAccount, name: accel-burn-in, namespace: kube-system}]
