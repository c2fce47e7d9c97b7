{{- define "labels" -}}
app.kubernetes.io/name: node-shuffler
{{- end }}

{{- define "clusterMetadata" -}}
name: node-shuffler
labels: { {{- include "labels" . -}} }
{{- end }}

{{- define "metadata" -}}
{{ include "clusterMetadata" . }}
namespace: {{ include "node-shuffler.namespace" . | quote }}
{{- end }}

{{- define "subjects" -}}
- {kind: ServiceAccount, name: node-shuffler, namespace: {{ include "node-shuffler.namespace" . | quote }}}
{{- end }}

{{- /* The value; else where it is installed already; else Helm's own namespace, unless that is `default`. */}}
{{- define "node-shuffler.namespace" -}}
{{- $installed := lookup "rbac.authorization.k8s.io/v1" "ClusterRoleBinding" "" "node-shuffler" }}
{{- if .Values.namespace }}
{{- .Values.namespace }}
{{- else if $installed.subjects }}
{{- (first $installed.subjects).namespace }}
{{- else if ne .Release.Namespace "default" }}
{{- .Release.Namespace }}
{{- else -}}
node-shuffler
{{- end }}
{{- end }}

{{- /* The Helm release that an object in the cluster belongs to, as namespace/name. Empty if there is none. */}}
{{- define "node-shuffler.releaseOf" -}}
{{- with dig "metadata" "annotations" "meta.helm.sh/release-name" "" . }}
{{- get $.metadata.annotations "meta.helm.sh/release-namespace" }}/{{ . }}
{{- end }}
{{- end }}
