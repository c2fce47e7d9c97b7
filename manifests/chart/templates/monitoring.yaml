{{- if .Values.monitoring.enabled }}
{{- range $path, $_ := .Files.Glob "monitoring/*.yaml" }}
{{- $object := $.Files.Get $path | fromYaml }}
{{- if ne $object.kind "Kustomization" }}
{{- $_ := set $object.metadata "namespace" $.Values.namespace }}
{{- $_ := merge $object.metadata.labels $.Values.monitoring.labels }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}
{{- end }}
