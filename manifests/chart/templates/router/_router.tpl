{{- /* Not the controller's name, or its Deployment, budget and Service would select the router's pods. */}}
{{- define "node-shuffler.router.labels" -}}
app.kubernetes.io/name: node-shuffler-router
{{- end }}

{{- define "node-shuffler.router.clusterMetadata" -}}
name: node-shuffler-router
labels: { {{- include "node-shuffler.router.labels" . -}} }
{{- end }}

{{- define "node-shuffler.router.metadata" -}}
{{ include "node-shuffler.router.clusterMetadata" . }}
namespace: {{ include "node-shuffler.namespace" . | quote }}
{{- end }}

{{- /*
The value `router` as JSON, with `groups` complete and `enabled` decided.
The defaults stand here again, since `--reuse-values` brings none of them to a release of an older chart.
*/}}
{{- define "node-shuffler.router" -}}
{{- $router := deepCopy (.Values.router | default dict) }}
{{- $groups := $router.groups | default list }}
{{- range $name, $group := .Values.groups | default dict }}
{{- if $group }}
{{- $groups = append $groups ($group.group | default $name) }}
{{- end }}
{{- end }}
{{- if and $router.enabled (not $groups) }}
{{- fail "router.enabled is set, but there is no group to route: set groups, or name your own in router.groups" }}
{{- end }}
{{- $_ := set $router "groups" ($groups | uniq | sortAlpha) }}
{{- $defaults := dict "enabled" (not (empty $groups)) "replicas" 2 "certManager" dict }}
{{- $_ := set $defaults "resources" (fromYaml "{requests: {cpu: 100m, memory: 96Mi}, limits: {memory: 256Mi}}") }}
{{- range $key, $default := $defaults }}
{{- if kindIs "invalid" (index $router $key) }}
{{- $_ := set $router $key $default }}
{{- end }}
{{- end }}
{{- toJson $router }}
{{- end }}

{{- /* The name by which the API server calls it. */}}
{{- define "node-shuffler.router.host" -}}
node-shuffler-router.{{ include "node-shuffler.namespace" . }}.svc
{{- end }}

{{- /* Those of extraArgs that say who is alive, as a YAML list. The router must judge that as the controller does. */}}
{{- define "node-shuffler.router.livenessFlags" -}}
{{- $previous := "" }}
{{- range .Values.extraArgs }}
{{- if or (regexMatch "^--(scheduler-timeout|require-heartbeat)(=|$)" (toString .)) (eq $previous "--scheduler-timeout") }}
- {{ quote . }}
{{- end }}
{{- $previous = toString . }}
{{- end }}
{{- end }}

{{- /*
The data of the Secret, as JSON: that in the cluster, or else a new certificate. Each call makes another, so call it once.
The CA's key is thrown away. A new ca.crt also holds the CA before it, which the pods serve until the kubelet catches up.
*/}}
{{- define "node-shuffler.router.certificate" -}}
{{- $kept := (lookup "v1" "Secret" (include "node-shuffler.namespace" .) "node-shuffler-router").data | default dict }}
{{- if and (get $kept "tls.crt") (get $kept "tls.key") (get $kept "ca.crt") }}
{{- pick $kept "tls.crt" "tls.key" "ca.crt" | toJson }}
{{- else }}
{{- $host := include "node-shuffler.router.host" . }}
{{- $ca := genCA "node-shuffler-router-ca" 3650 }}
{{- $serving := genSignedCert "node-shuffler-router" nil (list $host) 3650 $ca }}
{{- $trusted := $ca.Cert }}
{{- with (lookup "admissionregistration.k8s.io/v1" "MutatingWebhookConfiguration" "" "zz-node-shuffler-router").webhooks }}
{{- $bundle := dig "clientConfig" "caBundle" "" (first .) | b64dec }}
{{- $trusted = print $trusted (regexFind "(?s)-----BEGIN CERTIFICATE-----.*?-----END CERTIFICATE-----\n" $bundle) }}
{{- end }}
{{- dict "tls.crt" (b64enc $serving.Cert) "tls.key" (b64enc $serving.Key) "ca.crt" (b64enc $trusted) | toJson }}
{{- end }}
{{- end }}
