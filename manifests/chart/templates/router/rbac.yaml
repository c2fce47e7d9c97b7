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
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
  - {apiGroups: [scheduling.godel.kubewharf.io], resources: [schedulers], verbs: [get, list, watch]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "node-shuffler.router.clusterMetadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: node-shuffler-router}
subjects:
  - {kind: ServiceAccount, name: node-shuffler-router, namespace: {{ include "node-shuffler.namespace" . | quote }}}
{{- end }}
