{{- if .Values.monitoring.enabled }}
{{- range $path, $_ := .Files.Glob "monitoring/*.yaml" }}
{{- $object := $.Files.Get $path | fromYaml }}
{{- if ne $object.kind "Kustomization" }}
{{- $_ := set $object.metadata "namespace" (include "node-shuffler.namespace" $) }}
{{- $_ := merge $object.metadata.labels $.Values.monitoring.labels }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: node-shuffler-dashboard
  namespace: {{ include "node-shuffler.namespace" . | quote }}
  labels: {{ merge (include "labels" . | fromYaml) .Values.monitoring.labels (dict "grafana_dashboard" "1") | toJson }}
data:
  # Grafana's sidecar puts all dashboards in one folder, so the key must be ours alone.
  node-shuffler.json: {{ .Files.Get "monitoring/dashboard.json" | toJson }}
{{- end }}
