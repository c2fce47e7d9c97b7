{{- /* The weight of the `plugin`'s score in a `profile`, or 0 if that is disabled. Takes also its `default`. */}}
{{- define "node-shuffler.scoreWeight" -}}
{{- $weight := .default }}
{{- range $point := list "multiPoint" "score" }}
{{- range dig "plugins" $point "disabled" list $.profile }}
{{- if has .name (list $.plugin "*") }}{{ $weight = 0 }}{{ end }}
{{- end }}
{{- range dig "plugins" $point "enabled" list $.profile }}
{{- if eq .name $.plugin }}{{ $weight = .weight | default 1 | int }}{{ end }}
{{- end }}
{{- end }}
{{- $weight }}
{{- end }}

{{- /* What a group loses by its own weights, as shuffler/admin/scoring.py says it. Takes `name` and `values`. */}}
{{- define "node-shuffler.scoringWarnings" -}}
{{- $profile := include "node-shuffler.baseProfile" . | fromJson }}
{{- $weights := dict }}
{{- range $plugin, $default := dict "NodeAffinity" 2 "NodeResourcesFit" 1 "TaintToleration" 3 }}
{{- $arguments := dict "profile" $profile "plugin" $plugin "default" $default }}
{{- $_ := set $weights $plugin (include "node-shuffler.scoreWeight" $arguments | int) }}
{{- end }}
{{- if lt $weights.NodeAffinity (max 1 $weights.NodeResourcesFit) }}

WARNING: in groups.{{ .name }}.config, the score of NodeAffinity is disabled or weighs less than that of NodeResourcesFit.
So members will choose the same nodes, and more binds will be refused and tried again.
{{- end }}
{{- if le $weights.TaintToleration $weights.NodeAffinity }}

WARNING: in groups.{{ .name }}.config, the score of TaintToleration is disabled or weighs no more than that of NodeAffinity.
So a pod may keep choosing a node that is held for another pod, and wait until the hold ends.
{{- end }}
{{- end }}
