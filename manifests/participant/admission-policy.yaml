# RBAC cannot limit a patch to some keys. This does.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: node-shuffler-participant
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: ["*"], resources: [nodes], operations: [UPDATE]}
  matchConditions:
    # Every ServiceAccount of the participants' namespace. kustomize may move ours or add to its name, and rewrites
    # no expression, so this also takes an account of such a name that has the participants' role. An administrator
    # has those rights too, but no participant may delete nodes.
    - name: participant
      expression: >-
        'system:serviceaccounts:node-shuffler-participants' in request.userInfo.?groups.orValue([]) ||
        (request.userInfo.username.matches('^system:serviceaccount:[^:]+:.*participant') &&
        authorizer.group('scheduling.godel.kubewharf.io').resource('schedulers').subresource('status').check('patch').allowed() &&
        !authorizer.group('').resource('nodes').check('delete').allowed())
  variables:
    # Keys that mutating webhooks set. Overlays patch these three by their position.
    - {name: allowedLabels, expression: "[]"}
    - {name: allowedAnnotations, expression: "[]"}
    - {name: allowedTaints, expression: "[]"}
    - name: answers
      expression: "['nodeshuffler.io/reserved', 'nodeshuffler.io/refused', 'nodeshuffler.io/released']"
    - {name: new, expression: dyn(object)}
    - {name: old, expression: dyn(oldObject)}
    - {name: newLabels, expression: "variables.new.metadata.?labels.orValue({})"}
    - {name: oldLabels, expression: "variables.old.metadata.?labels.orValue({})"}
    - {name: newAnnotations, expression: "variables.new.metadata.?annotations.orValue({})"}
    - {name: oldAnnotations, expression: "variables.old.metadata.?annotations.orValue({})"}
    - {name: newSpec, expression: "variables.new.?spec.orValue({})"}
    - {name: oldSpec, expression: "variables.old.?spec.orValue({})"}
    - {name: newTaints, expression: "variables.newSpec.?taints.orValue([])"}
    - {name: oldTaints, expression: "variables.oldSpec.?taints.orValue([])"}
    # Each of the rest lists what has changed and may not: first what was set, then what was removed.
    - name: labels
      expression: >-
        (variables.newLabels.filter(key, variables.newLabels[?key] != variables.oldLabels[?key]) +
        variables.oldLabels.filter(key, !(key in variables.newLabels)))
        .filter(key, !(key in variables.allowedLabels))
    - name: annotations
      expression: >-
        (variables.newAnnotations.filter(key, variables.newAnnotations[?key] != variables.oldAnnotations[?key] && !(key in variables.answers)) +
        variables.oldAnnotations.filter(key, !(key in variables.newAnnotations)))
        .filter(key, !(key in variables.allowedAnnotations))
    - name: taints
      expression: >-
        (variables.newTaints.filter(taint, !(taint in variables.oldTaints)) +
        variables.oldTaints.filter(taint, !(taint in variables.newTaints)))
        .map(taint, taint.key).filter(key, !(key in variables.allowedTaints))
    - name: fields
      expression: >-
        (variables.new.metadata.filter(key, variables.new.metadata[?key] != variables.old.metadata[?key]) +
        variables.old.metadata.filter(key, !(key in variables.new.metadata)))
        .filter(key, !(key in ['annotations', 'labels', 'generation', 'managedFields', 'resourceVersion']))
        .map(key, 'metadata.' + key) +
        (variables.newSpec.filter(key, variables.newSpec[?key] != variables.oldSpec[?key]) +
        variables.oldSpec.filter(key, !(key in variables.newSpec)))
        .filter(key, key != 'taints').map(key, 'spec.' + key) +
        (variables.new.filter(key, !(key in ['apiVersion', 'kind', 'metadata', 'spec']) && variables.new[?key] != variables.old[?key]) +
        variables.old.filter(key, key != 'spec' && !(key in variables.new)))
  validations:
    # The advice comes before the keys, since a long message is cut short.
    - expression: size(variables.labels) + size(variables.annotations) + size(variables.taints) == 0
      message: a participant may set only reserved, refused and released, and the keys that this policy's variables allow
      messageExpression: >-
        'a participant may set only its answers. If a mutating webhook sets these, add them to the variables of this policy:' +
        (size(variables.labels) == 0 ? '' : ' allowedLabels={' + variables.labels.join(',') + '}') +
        (size(variables.annotations) == 0 ? '' : ' allowedAnnotations={' + variables.annotations.join(',') + '}') +
        (size(variables.taints) == 0 ? '' : ' allowedTaints={' + variables.taints.join(',') + '}')
    - expression: size(variables.fields) == 0
      message: a participant may not change the spec, the status or other metadata
      messageExpression: >-
        'a participant may not change ' + variables.fields.join(', ') +
        '. If a mutating webhook does, have it skip ' + request.userInfo.username
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: node-shuffler-participant
spec:
  policyName: node-shuffler-participant
  validationActions: [Deny]
