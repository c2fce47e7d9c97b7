{{- /*
What the first member serves besides its name, as a JSON list: the value `adopts`, and all names that a larger group has.
Takes `name` and `values`; `groupOf`, which has every member that the values ask for; and the names that are `taken`.
*/}}
{{- define "node-shuffler.adopts" -}}
{{- $names := list }}
{{- range .values.adopts | default list | uniq }}
{{- if not (hasKey $.groupOf .) }}
{{- $names = append $names . }}
{{- else if ne (get $.groupOf .) $.name }}
{{- fail (printf "groups.%s.adopts has %s, which is a member of groups.%s" $.name . (get $.groupOf .)) }}
{{- end }}
{{- end }}

{{- /* The Scheduler CRD allows 256. */}}
{{- range untilStep (add1 .values.members | int) 65 1 }}
{{- $unused := printf "%s-%d" $.name . }}
{{- if and (le (len $unused) 63) (lt (len $names) 256) (not (has $unused (concat $names $.taken))) }}
{{- $names = append $names $unused }}
{{- end }}
{{- end }}

{{- /* By length first, so that shards-9 comes before shards-10. */}}
{{- $sorted := dict }}
{{- range $names }}
{{- $_ := set $sorted (printf "%03d %s" (len .) .) . }}
{{- end }}
{{- $adopts := list }}
{{- range $sorted }}
{{- $adopts = append $adopts . }}
{{- end }}
{{- toJson $adopts }}
{{- end }}
