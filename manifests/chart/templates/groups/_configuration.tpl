{{- /* A member's KubeSchedulerConfiguration, as shuffler/admin/ writes it. tests/manifests/ holds the two together. */}}

{{- /* Removes the nulls from a value, in place. To kube-scheduler, a null is a field that is not set. */}}
{{- define "node-shuffler.dropNulls" -}}
{{- if or (kindIs "map" .) (kindIs "slice" .) }}
{{- range $key, $value := . }}
{{- if not (kindIs "invalid" $value) }}
{{- include "node-shuffler.dropNulls" $value }}
{{- else if kindIs "map" $ }}
{{- $_ := unset $ $key }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{- /* The profile to build on, as JSON. Takes `name` and `values`, which are a key of `groups` and its value. */}}
{{- define "node-shuffler.baseProfile" -}}
{{- $profiles := dig "config" "profiles" list .values | default (list dict) }}
{{- $profile := first $profiles }}
{{- if gt (len $profiles) 1 }}
{{- $byName := dict }}
{{- range $profiles }}
{{- $_ := set $byName (.schedulerName | default "") . }}
{{- end }}
{{- $profile = get $byName .name | default (get $byName (.values.group | default .name)) }}
{{- if not $profile }}
{{- fail (printf "groups.%s.config has several profiles, and none is named %s: keep one, or give that name to the one to use" .name .name) }}
{{- end }}
{{- end }}
{{- $enabled := dict }}
{{- $disabled := dict }}
{{- range $point := list "filter" "multiPoint" }}
{{- range dig "plugins" $point "enabled" list $profile }}
{{- if eq .name "NodeAffinity" }}{{ $_ := set $enabled $point true }}{{ end }}
{{- end }}
{{- range dig "plugins" $point "disabled" list $profile }}
{{- if has .name (list "NodeAffinity" "*") }}{{ $_ := set $disabled $point true }}{{ end }}
{{- end }}
{{- end }}
{{- if and (not $enabled.filter) (or $disabled.filter (and $disabled.multiPoint (not $enabled.multiPoint))) }}
{{- fail (printf "groups.%s.config disables the filter NodeAffinity, which holds a member to its partition: list it under plugins.filter.enabled" .name) }}
{{- end }}
{{- omit $profile "schedulerName" | toJson }}
{{- end }}

{{- /* Confines `profile` to the partition `member`, in place. Terms are alternatives, so the label joins each one. */}}
{{- define "node-shuffler.confine" -}}
{{- $entries := list }}
{{- range .profile.pluginConfig }}
{{- if eq .name "NodeAffinity" }}{{ $entries = append $entries . }}{{ end }}
{{- end }}
{{- if gt (len $entries) 1 }}
{{- fail (printf "groups.%s.config has NodeAffinity twice in pluginConfig: merge the two" .name) }}
{{- end }}
{{- $at := first $entries | default (dict "name" "NodeAffinity") }}
{{- if not $entries }}
{{- $_ := set .profile "pluginConfig" (append (.profile.pluginConfig | default list) $at) }}
{{- end }}
{{- range list "args" "addedAffinity" "requiredDuringSchedulingIgnoredDuringExecution" }}
{{- $at = get (set $at . (get $at . | default dict)) . }}
{{- end }}
{{- range $at.nodeSelectorTerms }}
{{- if not (or .matchExpressions .matchFields) }}
{{- fail (printf "groups.%s.config has an empty term in addedAffinity, which matches no node" $.name) }}
{{- end }}
{{- end }}
{{- $_ := set $at "nodeSelectorTerms" ($at.nodeSelectorTerms | default (list dict)) }}
{{- range $term := $at.nodeSelectorTerms }}
{{- $theirs := list }}
{{- range $term.matchExpressions }}
{{- if ne (toString .key) "nodeshuffler.io/scheduler" }}{{ $theirs = append $theirs . }}{{ end }}
{{- end }}
{{- $ours := dict "key" "nodeshuffler.io/scheduler" "operator" "In" "values" (list $.member) }}
{{- $_ := set $term "matchExpressions" (append $theirs $ours) }}
{{- end }}
{{- end }}

{{- /* Each member's percentageOfNodesToScore. It is taken of all nodes, so undivided, each would do the work of all. */}}
{{- define "node-shuffler.percentage" -}}
{{- $inFile := dig "config" "percentageOfNodesToScore" 0 .values }}
{{- $whole := include "node-shuffler.baseProfile" . | fromJson | dig "percentageOfNodesToScore" $inFile | int }}
{{- if not $whole }}
{{- $nodes := .values.nodes }}
{{- if not $nodes }}
{{- $listed := lookup "v1" "Node" "" "" }}
{{- /* Too high a guess costs little, as kube-scheduler never looks for fewer than 100 nodes. */}}
{{- $nodes = ternary (len ($listed.items | default list)) 5000 (not (empty $listed)) }}
{{- end }}
{{- $whole = max 5 (sub 50 (div $nodes 125)) }}
{{- end }}
{{- max 1 (div $whole .values.members) }}
{{- end }}

{{- /* The file. Takes `name` and `values` as above, and `member`, `namespace`, `adopts` and `percentage`. */}}
{{- define "node-shuffler.configuration" -}}
{{- $file := deepCopy (.values.config | default dict) }}
{{- range $extender := $file.extenders }}
{{- range $key, $path := pick ($extender.tlsConfig | default dict) "caFile" "certFile" "keyFile" }}
{{- if and $path (not (hasPrefix "/var/run/secrets/kubernetes.io/serviceaccount/" $path)) }}
{{- fail (printf "groups.%s.config has an extender whose tlsConfig.%s is a file that the pods will not have: give its content in %s" $.name $key (replace "File" "Data" $key)) }}
{{- end }}
{{- end }}
{{- end }}

{{- $profile := include "node-shuffler.baseProfile" . | fromJson }}
{{- include "node-shuffler.confine" (dict "name" .name "member" .member "profile" $profile) }}
{{- with .percentage }}
{{- $_ := unset $profile "percentageOfNodesToScore" }}
{{- $_ := set $file "percentageOfNodesToScore" . }}
{{- end }}
{{- $profiles := list }}
{{- range prepend .adopts .member }}
{{- $profiles = append $profiles (set (deepCopy $profile) "schedulerName" .) }}
{{- end }}

{{- /* To kube-scheduler, 0 is a rate that is not set, and a negative one is no limit. */}}
{{- $connection := omit ($file.clientConnection | default dict) "kubeconfig" }}
{{- $qps := .values.qps | default $connection.qps | default 500 | float64 }}
{{- if gt $qps 0.0 }}
{{- $burst := and (not .values.qps) $connection.burst | default (mulf 2 $qps | ceil) }}
{{- $_ := set (set $connection "qps" $qps) "burst" (int $burst) }}
{{- end }}

{{- $lease := dict "leaderElect" true "resourceNamespace" .namespace "resourceName" (print "kube-scheduler-" .member) }}
{{- $_ := set $file "leaderElection" (mergeOverwrite ($file.leaderElection | default dict) $lease) }}
{{- $_ := set (set $file "apiVersion" "kubescheduler.config.k8s.io/v1") "kind" "KubeSchedulerConfiguration" }}
{{- set (set $file "clientConnection" $connection) "profiles" $profiles | toYaml }}
{{ end }}
