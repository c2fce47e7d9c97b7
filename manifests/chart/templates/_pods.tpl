{{- /* The controller's and the router's. A runtime ignores a tag beside a digest, so none is shown. */}}
{{- define "node-shuffler.image" -}}
{{- if .Values.image.digest }}
{{- .Values.image.repository }}@{{ .Values.image.digest }}
{{- else }}
{{- .Values.image.repository }}:{{ toString .Values.image.tag }}
{{- end }}
{{- end }}

{{- /*
A pod's `labels` and `annotations`. Takes its `selector`, the chart's own `annotations` if it has any, and `sources`:
the values that may hold podLabels and podAnnotations, by their path. The longer path wins.
*/}}
{{- define "node-shuffler.podMetadata" -}}
{{- $labels := merge (dict "nodeshuffler.io/route" "false") .selector }}
{{- $annotations := deepCopy (.annotations | default dict) }}
{{- range $path, $values := .sources }}
{{- range $key, $value := $values.podLabels | default dict }}
{{- if kindIs "string" $value }}
{{- if or (hasKey $.selector $key) (eq $key "pod-template-hash") }}
{{- fail (printf "%spodLabels may not set %s, since a Deployment selects its pods by that label: use another key" $path $key) }}
{{- else if eq $key "nodeshuffler.io/route" }}
{{- fail (printf "%spodLabels may not set %s, since that label keeps these pods from waiting for a scheduler that needs them: remove it" $path $key) }}
{{- end }}
{{- $_ := set $labels $key $value }}
{{- end }}
{{- end }}
{{- range $key, $value := $values.podAnnotations | default dict }}
{{- if kindIs "string" $value }}
{{- if hasKey ($.annotations | default dict) $key }}
{{- fail (printf "%spodAnnotations may not set %s, since that annotation restarts a group's members when their configuration changes: use another key" $path $key) }}
{{- end }}
{{- $_ := set $annotations $key $value }}
{{- end }}
{{- end }}
{{- end -}}
labels: {{ toJson $labels }}
{{- with $annotations }}
annotations: {{ toJson . }}
{{- end }}
{{- end }}
