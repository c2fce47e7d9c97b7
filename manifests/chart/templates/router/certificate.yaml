{{- $router := include "node-shuffler.router" . | fromJson }}
{{- if and $router.enabled (not $router.certManager.enabled) }}
{{- $clusterMetadata := set (include "node-shuffler.router.clusterMetadata" . | fromYaml) "name" "node-shuffler-router-tls" }}
{{- $metadata := merge (dict "namespace" (include "node-shuffler.namespace" .)) $clusterMetadata }}
# The router keeps its certificate authority here. With no `data`, applying this again leaves that alone.
apiVersion: v1
kind: Secret
metadata: {{ toJson $metadata }}
type: Opaque
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{ toJson $metadata }}
rules:
  # Not `create`: a Secret of that name could then ask for the token of any ServiceAccount in the namespace.
  - {apiGroups: [""], resources: [secrets], resourceNames: [node-shuffler-router-tls], verbs: [get, list, watch, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{ toJson $metadata }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: node-shuffler-router-tls}
subjects:
  {{- include "node-shuffler.router.subjects" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{ toJson $clusterMetadata }}
rules:
  # The admission policy narrows these two patches to caBundle.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [zz-node-shuffler-router]
    verbs: [get, list, watch, patch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [node-shuffler-binder]
    verbs: [get, list, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{ toJson $clusterMetadata }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: node-shuffler-router-tls}
subjects:
  {{- include "node-shuffler.router.subjects" . | nindent 2 }}
{{- end }}
