{{- if (include "node-shuffler.router" . | fromJson).enabled }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "node-shuffler.router.metadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "node-shuffler.router.clusterMetadata" . | nindent 2 }}
rules:
  # The admission policy narrows the patch to the taint of a held node.
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, patch]}
  # The binder counts what the pods on each node take, and reads one that its watch has yet to show.
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch]}
  # An affinity may select namespaces by their labels.
  - {apiGroups: [""], resources: [namespaces], verbs: [list, watch]}
  # For claims that only one pod may use, volumes that are being made, and each node's limit of attached volumes.
  - {apiGroups: [""], resources: [persistentvolumeclaims, persistentvolumes], verbs: [list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [csinodes], verbs: [list, watch]}
  # A pod may ask for a device as an extended resource.
  - {apiGroups: [resource.k8s.io], resources: [deviceclasses], verbs: [list, watch]}
  # A scheduler's default constraints apply to the pods of a Service. Watched only while a group has a hard one.
  - {apiGroups: [""], resources: [services], verbs: [list, watch]}
  - {apiGroups: [scheduling.godel.kubewharf.io], resources: [schedulers], verbs: [get, list, watch]}
  # A Scheduler may name a Lease in any namespace as its heartbeat.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "node-shuffler.router.clusterMetadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: node-shuffler-router}
subjects:
  {{- include "node-shuffler.router.subjects" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "node-shuffler.router.metadata" . | nindent 2 }}
rules:
  # RBAC cannot limit a create to one name. The admission policy does.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [node-shuffler-binder], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "node-shuffler.router.metadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: node-shuffler-router}
subjects:
  {{- include "node-shuffler.router.subjects" . | nindent 2 }}
{{- end }}
