# Makes the binding follow a renamed policy. The kustomize in older kubectls does not know this reference.
nameReference:
  - kind: ValidatingAdmissionPolicy
    fieldSpecs:
      - {kind: ValidatingAdmissionPolicyBinding, path: spec/policyName}
