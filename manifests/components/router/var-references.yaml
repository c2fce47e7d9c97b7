# Where kustomize looks for the `vars` of this component, besides annotations.
varReference:
  - {kind: Certificate, path: spec/dnsNames}
  - {kind: MutatingWebhookConfiguration, path: webhooks/matchConditions/expression}
  - {kind: MutatingWebhookConfiguration, path: webhooks/namespaceSelector/matchExpressions/values}
  - {kind: ValidatingWebhookConfiguration, path: webhooks/matchConditions/expression}
