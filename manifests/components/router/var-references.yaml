# Where kustomize looks for $(ROUTER_NAMESPACE) and $(ROUTER_GROUPS), besides annotations.
varReference:
  - {kind: Certificate, path: spec/dnsNames}
  - {kind: MutatingWebhookConfiguration, path: webhooks/matchConditions/expression}
  - {kind: MutatingWebhookConfiguration, path: webhooks/namespaceSelector/matchExpressions/values}
