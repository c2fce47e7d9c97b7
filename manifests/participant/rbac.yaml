apiVersion: v1
kind: Namespace
metadata:
  name: node-shuffler-participants
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: participant
  namespace: node-shuffler-participants
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: node-shuffler-participant
rules:
  # The admission policy limits this patch to the three answers.
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch, patch]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list]}
  - {apiGroups: [""], resources: [pods/binding], verbs: [create]}
  - {apiGroups: [scheduling.godel.kubewharf.io], resources: [schedulers], verbs: [create, list, watch, patch]}
  - {apiGroups: [scheduling.godel.kubewharf.io], resources: [schedulers/status], verbs: [patch]}
  - {apiGroups: [nodeshuffler.io], resources: [nodepartitions], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: node-shuffler-participant
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: node-shuffler-participant}
subjects:
  - {kind: ServiceAccount, name: participant, namespace: node-shuffler-participants}
