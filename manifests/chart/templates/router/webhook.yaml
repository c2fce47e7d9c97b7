{{- /* All that the two webhooks share. Takes `prefix`, `groups` and `clientConfig`, and ends inside matchConditions. */}}
{{- define "node-shuffler.router.webhook" -}}
- name: {{ .prefix }}.router.nodeshuffler.io
  admissionReviewVersions: [v1]
  clientConfig: {{ toJson .clientConfig }}
  failurePolicy: Ignore
  sideEffects: None
  timeoutSeconds: 2
  rules:
    - {apiGroups: [""], apiVersions: [v1], resources: [pods], scope: Namespaced, operations: [CREATE, UPDATE]}
  objectSelector:
    matchExpressions:
      - {key: nodeshuffler.io/route, operator: NotIn, values: ["false"]}
  matchConditions:
    - name: names-a-group
      expression: object.spec.schedulerName in {{ toJson .groups }}
    - name: new-or-applied-again
      expression: >-
        request.operation == 'CREATE' ? !has(object.spec.nodeName) :
        (object.spec.schedulerName != oldObject.spec.schedulerName && has(oldObject.metadata.annotations) &&
        'nodeshuffler.io/routed-from' in oldObject.metadata.annotations &&
        oldObject.metadata.annotations['nodeshuffler.io/routed-from'] == object.spec.schedulerName)
{{- end }}

{{- $router := include "node-shuffler.router" . | fromJson }}
{{- if $router.enabled }}
{{- $namespace := include "node-shuffler.namespace" . }}
{{- $clientConfig := dict "service" (dict "name" "node-shuffler-router" "namespace" $namespace "path" "/route") }}
{{- if not $router.certManager.enabled }}
{{- $certificate := include "node-shuffler.router.certificate" . | fromJson }}
{{- $_ := set $clientConfig "caBundle" (get $certificate "ca.crt") }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "node-shuffler.router.metadata" . | nindent 2 }}
type: kubernetes.io/tls
data: {{ toJson $certificate }}
---
{{- end }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  # Webhooks are called in the order of these names, and another may be what sets a pod's scheduler.
  name: zz-node-shuffler-router
  labels: { {{- include "node-shuffler.router.labels" . -}} }
  {{- if $router.certManager.enabled }}
  annotations:
    cert-manager.io/inject-ca-from: {{ $namespace }}/node-shuffler-router
  {{- end }}
webhooks:
  {{- with without $router.groups "default-scheduler" }}
  {{- include "node-shuffler.router.webhook" (dict "prefix" "groups" "groups" . "clientConfig" $clientConfig) | nindent 2 }}
  {{- end }}
  {{- if has "default-scheduler" $router.groups }}
  {{- $default := dict "prefix" "default-scheduler" "groups" (list "default-scheduler") "clientConfig" $clientConfig }}
  {{- include "node-shuffler.router.webhook" $default | nindent 2 }}
      - name: not-of-a-daemon-set
        expression: >-
          !has(object.metadata.ownerReferences) ||
          !object.metadata.ownerReferences.exists(owner, owner.kind == 'DaemonSet')
      - name: not-a-mirror
        expression: >-
          !has(object.metadata.annotations) || !('kubernetes.io/config.mirror' in object.metadata.annotations)
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: {{ list "kube-system" $namespace | uniq | toJson }}}
  {{- end }}
{{- end }}
