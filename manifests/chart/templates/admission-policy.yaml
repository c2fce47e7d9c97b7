# RBAC cannot limit a patch to some keys. This does.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "clusterMetadata" . | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: ["*"], resources: [nodes], operations: [UPDATE]}
      - {apiGroups: [node.godel.kubewharf.io], apiVersions: ["*"], resources: [nmnodes], operations: [UPDATE]}
      - {apiGroups: [node.katalyst.kubewharf.io], apiVersions: ["*"], resources: [customnoderesources], operations: [UPDATE]}
  matchConditions:
    # kustomize may move the ServiceAccount, and rewrites no expression. So this takes any namespace.
    - name: node-shuffler
      expression: request.userInfo.username.matches('^system:serviceaccount:[^:]+:node-shuffler$')
  variables:
    {{- include "node-shuffler.policyVariables" . | nindent 4 }}
    - name: ownLabels
      expression: "['nodeshuffler.io/scheduler', 'nodeshuffler.io/group']"
    - name: ownAnnotations
      expression: "['godel.bytedance.com/scheduler-name', 'nodeshuffler.io/last-move', 'nodeshuffler.io/handoff']"
    - name: removable
      expression: "['nodeshuffler.io/reserved', 'nodeshuffler.io/refused', 'nodeshuffler.io/released', 'nodeshuffler.io/loan']"
    # Each of the rest lists what has changed and may not: first what was set, then what was removed.
    - name: labels
      expression: >-
        (variables.newLabels.filter(key, variables.newLabels[?key] != variables.oldLabels[?key]) +
        variables.oldLabels.filter(key, !(key in variables.newLabels)))
        .filter(key, !(key in variables.ownLabels) && !(key in variables.allowedLabels))
    - name: annotations
      expression: >-
        (variables.newAnnotations.filter(key, variables.newAnnotations[?key] != variables.oldAnnotations[?key]) +
        variables.oldAnnotations.filter(key, !(key in variables.newAnnotations) && !(key in variables.removable)))
        .filter(key, !(key in variables.ownAnnotations) && !(key in variables.allowedAnnotations))
    - name: taints
      expression: >-
        (variables.newTaints.filter(taint, !(taint in variables.oldTaints)) +
        variables.oldTaints.filter(taint, !(taint in variables.newTaints)))
        .map(taint, taint.key).filter(key, !(key in variables.allowedTaints))
  validations:
    # The advice comes before the keys, since a long message is cut short.
    - expression: size(variables.labels) + size(variables.annotations) + size(variables.taints) == 0
      message: node-shuffler may change only its own keys, and those in the chart value admissionPolicy
      messageExpression: >-
        'node-shuffler may change only its own keys. If a mutating webhook sets these, add them to the chart values' +
        (size(variables.labels) == 0 ? '' : ' admissionPolicy.allowedLabels={' + variables.labels.join(',') + '}') +
        (size(variables.annotations) == 0 ? '' : ' admissionPolicy.allowedAnnotations={' + variables.annotations.join(',') + '}') +
        (size(variables.taints) == 0 ? '' : ' admissionPolicy.allowedTaints={' + variables.taints.join(',') + '}')
    - expression: size(variables.fields) == 0
      message: node-shuffler may not change the spec, the status or other metadata
      messageExpression: >-
        'node-shuffler may not change ' + variables.fields.join(', ') +
        '. If a mutating webhook does, have it skip ' + request.userInfo.username
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "clusterMetadata" . | nindent 2 }}
spec:
  policyName: node-shuffler
  validationActions: [Deny]
