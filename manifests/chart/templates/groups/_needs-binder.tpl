{{- /*
Keeps the members that wait for the binder from binding where none is installed, as shuffler/admin/needs_binder.py does.
Takes `name` and `values`, and the names of the schedulers `outside` the group.
*/}}
{{- define "node-shuffler.needsBinder" -}}
{{- $name := print "kube-scheduler-" .name }}
{{- $labels := dict "app.kubernetes.io/name" "partition-scheduler" "app.kubernetes.io/instance" .name }}
{{- $group := .values.group | default .name }}
{{- $lookalikes := list }}
{{- range .outside | uniq | sortAlpha }}
{{- if regexMatch (printf "^%s-([2-9]|[1-9][0-9]+)$" (regexQuoteMeta $.name)) . }}
{{- $lookalikes = append $lookalikes (replace "." "[.]" .) }}
{{- end }}
{{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {{ dict "name" $name "labels" $labels | toJson }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods/binding, bindings], operations: [CREATE]}
  matchConditions:
    - name: waits-for-the-binder
      expression: {{ include "node-shuffler.binder.waits" (dict .name $group) | quote }}
    {{- with $lookalikes }}
    - name: not-another-scheduler
      expression: {{ print "!" (include "node-shuffler.binder.isAccount" .) | quote }}
    {{- end }}
  validations:
    - expression: authorizer.group('nodeshuffler.io').resource('binder').check('use').allowed()
      message: >-
        no binder is installed, and without one the members of the group {{ $group }} could overcommit a node.
        Install the node shuffler's router, which runs the binder: set the chart's router.enabled=true,
        or add manifests/components/router
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {{ dict "name" $name "labels" $labels | toJson }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
