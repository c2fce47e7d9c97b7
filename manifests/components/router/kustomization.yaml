# The router, for a kustomization that has manifests/base among its resources. Needs cert-manager. See docs/install.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [router.yaml, groups.yaml]

# `replacements` would run before an overlay has set its namespace or its groups. Only `vars` are read at the very end.
configurations: [var-references.yaml]
vars:
  - name: ROUTER_NAMESPACE
    objref: {apiVersion: v1, kind: Service, name: node-shuffler-router}
    fieldref: {fieldPath: metadata.namespace}
  - name: ROUTER_GROUPS
    objref: {apiVersion: v1, kind: ConfigMap, name: node-shuffler-router-groups}
    fieldref: {fieldPath: data.groups}

patches:
  - target: {kind: Certificate, name: node-shuffler-router}
    patch: |
      - {op: replace, path: /spec/dnsNames/0, value: node-shuffler-router.$(ROUTER_NAMESPACE).svc}
  - target: {kind: MutatingWebhookConfiguration, name: zz-node-shuffler-router}
    patch: |
      - op: replace
        path: /metadata/annotations/cert-manager.io~1inject-ca-from
        value: $(ROUTER_NAMESPACE)/node-shuffler-router
      - op: replace
        path: /webhooks/0/matchConditions/0/expression
        value: object.spec.schedulerName in $(ROUTER_GROUPS) && object.spec.schedulerName != 'default-scheduler'
      - op: replace
        path: /webhooks/1/matchConditions/0/expression
        value: object.spec.schedulerName in $(ROUTER_GROUPS) && object.spec.schedulerName == 'default-scheduler'
      - {op: replace, path: /webhooks/1/namespaceSelector/matchExpressions/0/values/1, value: $(ROUTER_NAMESPACE)}
