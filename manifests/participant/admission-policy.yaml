# RBAC cannot limit a patch to some keys. This does, for every ServiceAccount in the participants' namespace.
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
    - name: participant
      expression: "'system:serviceaccounts:node-shuffler-participants' in request.userInfo.?groups.orValue([])"
  variables:
    - name: answers
      expression: "['nodeshuffler.io/reserved', 'nodeshuffler.io/refused', 'nodeshuffler.io/released']"
    - {name: new, expression: dyn(object)}
    - {name: old, expression: dyn(oldObject)}
    - {name: newAnnotations, expression: "variables.new.metadata.?annotations.orValue({})"}
    - {name: oldAnnotations, expression: "variables.old.metadata.?annotations.orValue({})"}
  validations:
    - message: a participant may set only the annotations reserved, refused and released
      expression: >-
        [variables.newAnnotations, variables.oldAnnotations].all(side, side.all(key,
        (key in variables.answers && key in variables.newAnnotations) ||
        variables.newAnnotations[?key] == variables.oldAnnotations[?key]))
    - message: a participant may not change labels, owner references, finalizers or other metadata
      expression: >-
        [variables.new.metadata, variables.old.metadata].all(side, side.all(key,
        key in ['annotations', 'managedFields', 'resourceVersion'] ||
        variables.new.metadata[?key] == variables.old.metadata[?key]))
    - message: a participant may not change the spec or status
      expression: >-
        [variables.new, variables.old].all(side, side.all(key,
        key in ['apiVersion', 'kind', 'metadata'] || variables.new[?key] == variables.old[?key]))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: node-shuffler-participant
spec:
  policyName: node-shuffler-participant
  validationActions: [Deny]
