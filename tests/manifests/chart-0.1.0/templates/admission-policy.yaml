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
    - name: node-shuffler
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Values.namespace }}:node-shuffler'
  variables:
    - name: ownAnnotations
      expression: "['godel.bytedance.com/scheduler-name', 'nodeshuffler.io/last-move', 'nodeshuffler.io/handoff']"
    - name: answers
      expression: "['nodeshuffler.io/reserved', 'nodeshuffler.io/refused', 'nodeshuffler.io/released']"
    - {name: new, expression: dyn(object)}
    - {name: old, expression: dyn(oldObject)}
    - {name: newAnnotations, expression: "variables.new.metadata.?annotations.orValue({})"}
    - {name: oldAnnotations, expression: "variables.old.metadata.?annotations.orValue({})"}
    - {name: newLabels, expression: "variables.new.metadata.?labels.orValue({})"}
    - {name: oldLabels, expression: "variables.old.metadata.?labels.orValue({})"}
  validations:
    - message: node-shuffler may change only its own annotations, and remove answers to a handoff
      expression: >-
        [variables.newAnnotations, variables.oldAnnotations].all(side, side.all(key,
        key in variables.ownAnnotations || (key in variables.answers && !(key in variables.newAnnotations)) ||
        variables.newAnnotations[?key] == variables.oldAnnotations[?key]))
    - message: node-shuffler may change only its own label
      expression: >-
        [variables.newLabels, variables.oldLabels].all(side, side.all(key,
        key == 'nodeshuffler.io/scheduler' || variables.newLabels[?key] == variables.oldLabels[?key]))
    - message: node-shuffler may not change owner references, finalizers or other metadata
      expression: >-
        [variables.new.metadata, variables.old.metadata].all(side, side.all(key,
        key in ['annotations', 'labels', 'managedFields', 'resourceVersion'] ||
        variables.new.metadata[?key] == variables.old.metadata[?key]))
    - message: node-shuffler may not change the spec or status
      expression: >-
        [variables.new, variables.old].all(side, side.all(key,
        key in ['apiVersion', 'kind', 'metadata'] || variables.new[?key] == variables.old[?key]))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "clusterMetadata" . | nindent 2 }}
spec:
  policyName: node-shuffler
  validationActions: [Deny]
