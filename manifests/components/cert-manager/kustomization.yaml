# Has cert-manager issue the router's certificate. List it after components/router. See docs/install.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [cert-manager.yaml]

patches:
  # The router's own Secret, and its rights to that and to caBundle.
  - target: {name: node-shuffler-router-tls}
    patch: '{$patch: delete, apiVersion: v1, kind: Any, metadata: {name: any}}'
  - target: {kind: Certificate, name: node-shuffler-router}
    patch: |
      - {op: replace, path: /spec/dnsNames/0, value: node-shuffler-router.$(ROUTER_NAMESPACE).svc}
  - target: {kind: .*WebhookConfiguration, labelSelector: app.kubernetes.io/name=node-shuffler-router}
    patch: |
      - op: add
        path: /metadata/annotations/cert-manager.io~1inject-ca-from
        value: $(ROUTER_NAMESPACE)/node-shuffler-router
  - target: {kind: Deployment, name: node-shuffler-router}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --cert-dir=/etc/node-shuffler-router}
      - op: replace
        path: /spec/template/spec/containers/0/volumeMounts/1
        value: {name: certificate, mountPath: /etc/node-shuffler-router, readOnly: true}
      - op: replace
        path: /spec/template/spec/volumes/1
        value: {name: certificate, secret: {secretName: node-shuffler-router-issued}}
