{{- /*
The names that the first member adopts, as a JSON list. Takes `name`, `values`, `release`, the cluster's `schedulers`,
and `groupOf`, which has every member that the values ask for.

A name is retired if this release has a Scheduler of that name, which is about to go, or if it was adopted before.
So is a number below one of those whose Scheduler has been deleted already.
*/}}
{{- define "node-shuffler.adopts" -}}
{{- $present := dict }}
{{- range .schedulers }}{{ $_ := set $present .metadata.name true }}{{ end }}
{{- $seen := list }}
{{- range .schedulers }}
{{- if eq (include "node-shuffler.releaseOf" .) $.release }}
{{- $seen = append $seen .metadata.name }}
{{- if regexMatch (printf "^%s-[0-9]{1,2}$" (regexQuoteMeta $.name)) .metadata.name }}
{{- range untilStep 2 (trimPrefix (print $.name "-") .metadata.name | atoi) 1 }}
{{- $below := printf "%s-%d" $.name . }}
{{- if not (hasKey $present $below) }}{{ $seen = append $seen $below }}{{ end }}
{{- end }}
{{- end }}
{{- end }}
{{- if eq .metadata.name $.name }}
{{- $seen = concat $seen (dig "spec" "adopts" list .) }}
{{- end }}
{{- end }}

{{- $names := .values.adopts | default list }}
{{- range $names }}
{{- if ne (get $.groupOf . | default $.name) $.name }}
{{- fail (printf "groups.%s.adopts has %s, which is a member of groups.%s" $.name . (get $.groupOf .)) }}
{{- end }}
{{- end }}
{{- range $seen }}
{{- if regexMatch (printf "^%s-([2-9]|[1-9][0-9]+)$" (regexQuoteMeta $.name)) . }}
{{- $names = append $names . }}
{{- end }}
{{- end }}

{{- /* By length first, so that shards-9 comes before shards-10. */}}
{{- $sorted := dict }}
{{- range $names }}
{{- if not (hasKey $.groupOf .) }}
{{- $_ := set $sorted (printf "%03d %s" (len .) .) . }}
{{- end }}
{{- end }}
{{- $adopts := list }}
{{- range $sorted }}
{{- $adopts = append $adopts . }}
{{- end }}
{{- toJson $adopts }}
{{- end }}
