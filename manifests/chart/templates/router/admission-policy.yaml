{{- if (include "node-shuffler.router" . | fromJson).enabled }}
# RBAC cannot limit a patch to some fields, or a create to one name. This does.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "node-shuffler.router.clusterMetadata" . | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: ["*"], resources: [nodes], operations: [UPDATE]}
      - {apiGroups: [coordination.k8s.io], apiVersions: ["*"], resources: [leases], operations: [CREATE]}
      - apiGroups: [admissionregistration.k8s.io]
        apiVersions: ["*"]
        resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
        operations: [UPDATE]
  matchConditions:
    # kustomize may move the ServiceAccount, and rewrites no expression. So this takes any namespace.
    - name: node-shuffler-router
      expression: request.userInfo.username.matches('^system:serviceaccount:[^:]+:node-shuffler-router$')
  variables:
    {{- include "node-shuffler.policyVariables" . | nindent 4 }}
    - {name: newWebhooks, expression: "variables.new.?webhooks.orValue([])"}
    - {name: oldWebhooks, expression: "variables.old.?webhooks.orValue([])"}
    # Each of the rest lists what has changed and may not: first what was set, then what was removed.
    - name: labels
      expression: >-
        (variables.newLabels.filter(key, variables.newLabels[?key] != variables.oldLabels[?key]) +
        variables.oldLabels.filter(key, !(key in variables.newLabels)))
        .filter(key, !(key in variables.allowedLabels))
    - name: annotations
      expression: >-
        (variables.newAnnotations.filter(key, variables.newAnnotations[?key] != variables.oldAnnotations[?key]) +
        variables.oldAnnotations.filter(key, !(key in variables.newAnnotations)))
        .filter(key, !(key in variables.allowedAnnotations))
    - name: taints
      expression: >-
        (variables.newTaints.filter(taint, !(taint in variables.oldTaints)) +
        variables.oldTaints.filter(taint, !(taint in variables.newTaints)))
        .filter(taint, taint.key != 'nodeshuffler.io/held' || taint.effect != 'PreferNoSchedule')
        .map(taint, taint.key).filter(key, !(key in variables.allowedTaints))
  validations:
    - expression: request.operation == 'UPDATE' || variables.new.metadata.name == 'node-shuffler-binder'
      message: node-shuffler-router may create only the Lease node-shuffler-binder
    # The advice comes before the keys, since a long message is cut short.
    - expression: >-
        request.operation == 'CREATE' || size(variables.labels) + size(variables.annotations) + size(variables.taints) == 0
      message: node-shuffler-router may change only its own taint, and the keys in the chart value admissionPolicy
      messageExpression: >-
        'node-shuffler-router may change only its own taint. If a mutating webhook sets these, add them to the chart values' +
        (size(variables.labels) == 0 ? '' : ' admissionPolicy.allowedLabels={' + variables.labels.join(',') + '}') +
        (size(variables.annotations) == 0 ? '' : ' admissionPolicy.allowedAnnotations={' + variables.annotations.join(',') + '}') +
        (size(variables.taints) == 0 ? '' : ' admissionPolicy.allowedTaints={' + variables.taints.join(',') + '}')
    - expression: request.operation == 'CREATE' || variables.fields.all(field, field == 'webhooks')
      message: node-shuffler-router may not change the spec, the status or other metadata
      messageExpression: >-
        'node-shuffler-router may not change ' + variables.fields.filter(field, field != 'webhooks').join(', ') +
        '. If a mutating webhook does, have it skip ' + request.userInfo.username
    - expression: >-
        request.operation == 'CREATE' ||
        variables.newWebhooks.map(webhook, webhook.name) == variables.oldWebhooks.map(webhook, webhook.name) &&
        variables.newWebhooks.all(new, variables.oldWebhooks.exists(old,
        old.all(key, key in new) && new.all(key, key == 'clientConfig' || new[?key] == old[?key]) &&
        old.clientConfig.all(key, key == 'caBundle' || key in new.clientConfig) &&
        new.clientConfig.all(key, key == 'caBundle' || new.clientConfig[?key] == old.clientConfig[?key])))
      message: node-shuffler-router may change nothing of a webhook but its caBundle
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "node-shuffler.router.clusterMetadata" . | nindent 2 }}
spec:
  policyName: node-shuffler-router
  validationActions: [Deny]
{{- end }}
