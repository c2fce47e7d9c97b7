{{- define "labels" -}}
app.kubernetes.io/name: node-shuffler
{{- end }}

{{- define "clusterMetadata" -}}
name: node-shuffler
labels: { {{- include "labels" . -}} }
{{- end }}

{{- define "metadata" -}}
{{ include "clusterMetadata" . }}
namespace: {{ .Values.namespace | quote }}
{{- end }}

{{- define "subjects" -}}
- {kind: ServiceAccount, name: node-shuffler, namespace: {{ .Values.namespace | quote }}}
{{- end }}
