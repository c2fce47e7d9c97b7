{{- /* As testbed/webhooks.py writes it. tests/manifests/ holds the two together. */}}

{{- /* Takes `prefix`, `failurePolicy`, `namespace`, and the `caller` that it is for, if not for all. */}}
{{- define "node-shuffler.binder.webhook" -}}
- name: {{ .prefix }}.binder.nodeshuffler.io
  admissionReviewVersions: [v1]
  clientConfig:
    service: {name: node-shuffler-router, namespace: {{ quote .namespace }}, path: /bind}
  failurePolicy: {{ .failurePolicy }}
  sideEffects: NoneOnDryRun
  timeoutSeconds: 5
  rules:
    - {apiGroups: [""], apiVersions: [v1], resources: [pods/binding, bindings], scope: Namespaced, operations: [CREATE]}
  {{- with .caller }}
  matchConditions:
    - name: caller
      expression: {{ quote . }}
  {{- end }}
{{- end }}

{{- /* See shuffler/admission/evictions.py. Takes the same. */}}
{{- define "node-shuffler.evictions.webhook" -}}
{{- $marked := ".status.?conditions.orValue([]).exists(each, each.type == 'DisruptionTarget' && each.status == 'True' && each.?reason.orValue('') == 'PreemptionByScheduler')" -}}
- name: {{ .prefix }}.evictions.nodeshuffler.io
  admissionReviewVersions: [v1]
  clientConfig:
    service: {name: node-shuffler-router, namespace: {{ quote .namespace }}, path: /evict}
  failurePolicy: {{ .failurePolicy }}
  sideEffects: NoneOnDryRun
  timeoutSeconds: 5
  rules:
    - {apiGroups: [""], apiVersions: [v1], resources: [pods/status], scope: Namespaced, operations: [UPDATE]}
  matchConditions:
    - name: caller
      expression: {{ quote .caller }}
    - name: is-a-kube-scheduler
      expression: request.userInfo.username.matches('^system:serviceaccount:[^:]+:kube-scheduler-')
    - name: marks-a-victim
      expression: {{ printf "object%s && !oldObject%s" $marked $marked | quote }}
{{- end }}

{{- /* CEL: whether the caller is a kube-scheduler of ours whose name matches one of these patterns. */}}
{{- define "node-shuffler.binder.isAccount" -}}
request.userInfo.username.matches('^system:serviceaccount:[^:]+:kube-scheduler-({{ join "|" . }})$')
{{- end }}

{{- /* CEL: whether the caller is a member that must wait for the binder. Takes each group's name, by its first member. */}}
{{- define "node-shuffler.binder.waits" -}}
{{- $number := "-([2-9]|[1-9][0-9]+)" }}
{{- $waiting := list }}
{{- $free := list }}
{{- range $first, $group := . }}
{{- $name := replace "." "[.]" $first }}
{{- if eq $group "default-scheduler" }}
{{- $waiting = append $waiting (printf "%s(%s)?" $name $number) }}
{{- else }}
{{- $waiting = append $waiting (print $name $number) }}
{{- if regexMatch (print $number "$") $first }}{{ $free = append $free $name }}{{ end }}
{{- end }}
{{- end }}
{{- include "node-shuffler.binder.isAccount" $waiting }}
{{- with $free }} && !{{ include "node-shuffler.binder.isAccount" . }}{{ end }}
{{- end }}

{{- $router := include "node-shuffler.router" . | fromJson }}
{{- if $router.enabled }}
{{- $namespace := include "node-shuffler.namespace" . }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  {{- $configuration := dict "name" "node-shuffler-binder" "namespace" $namespace "router" $router }}
  {{- include "node-shuffler.router.webhookMetadata" $configuration | nindent 2 }}
webhooks:
  {{- $others := dict "prefix" "others" "failurePolicy" "Ignore" "namespace" $namespace }}
  {{- with $router.firstMembers }}
  {{- /* A member that is written in Python has any account, and marks its binds. */}}
  {{- $marked := "'nodeshuffler.io/needs-binder' in object.metadata.?annotations.orValue({})" }}
  {{- $waits := printf "%s || %s" (include "node-shuffler.binder.waits" .) $marked }}
  {{- $_ := set $others "caller" (printf "!(%s)" $waits) }}
  # While the binder is away, only one scheduler may bind a group's pods: the first member, or the cluster's own.
  {{- $members := dict "prefix" "members" "failurePolicy" "Fail" "namespace" $namespace "caller" $waits }}
  {{- include "node-shuffler.binder.webhook" $members | nindent 2 }}
  {{- end }}
  {{- include "node-shuffler.binder.webhook" $others | nindent 2 }}
  {{- with $router.firstMembers }}
  {{- $waits := include "node-shuffler.binder.waits" . }}
  # A member that cannot bind must not evict either. Others would take the room, and it would evict again.
  {{- $members := dict "prefix" "members" "failurePolicy" "Fail" "namespace" $namespace "caller" $waits }}
  {{- include "node-shuffler.evictions.webhook" $members | nindent 2 }}
  {{- include "node-shuffler.evictions.webhook" (set $others "caller" (printf "!(%s)" $waits)) | nindent 2 }}
  {{- end }}
  {{- if and $router.groups (lookup "v1" "Namespace" "" "default") }}
  {{- include "node-shuffler.departure.webhook" (dict "namespace" $namespace) | nindent 2 }}
  {{- end }}
---
# No such resource exists. A group's admission policy asks for this right to learn that a binder is installed.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: node-shuffler-binder
  labels: { {{- include "node-shuffler.router.labels" . -}} }
rules:
  - {apiGroups: [nodeshuffler.io], resources: [binder], verbs: [use]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: node-shuffler-binder
  labels: { {{- include "node-shuffler.router.labels" . -}} }
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: node-shuffler-binder}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:serviceaccounts"}
{{- end }}
