# The router and the binder, for a kustomization that has manifests/base among its resources. See docs/install.md.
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
  - name: ROUTER_FIRST_MEMBERS
    objref: {apiVersion: v1, kind: ConfigMap, name: node-shuffler-router-groups}
    fieldref: {fieldPath: data.firstMembers}

patches:
  - target: {kind: MutatingWebhookConfiguration, name: zz-node-shuffler-router}
    patch: |
      - op: replace
        path: /webhooks/0/matchConditions/0/expression
        value: >-
          object.spec.schedulerName in $(ROUTER_GROUPS) + $(ROUTER_FIRST_MEMBERS).map(first, $(ROUTER_FIRST_MEMBERS)[first]) &&
          object.spec.schedulerName != 'default-scheduler'
      - op: replace
        path: /webhooks/1/matchConditions/0/expression
        value: >-
          object.spec.schedulerName in $(ROUTER_GROUPS) + $(ROUTER_FIRST_MEMBERS).map(first, $(ROUTER_FIRST_MEMBERS)[first]) &&
          object.spec.schedulerName == 'default-scheduler'
      - op: replace
        path: /webhooks/1/matchConditions/5/expression
        value: '!(request.namespace in ["kube-system","$(ROUTER_NAMESPACE)"])'
  # The same callers as in the chart, which can write their names into one pattern. Each second is the first, negated.
  - target: {kind: ValidatingWebhookConfiguration, name: node-shuffler-binder}
    patch: |
      - op: replace
        path: /webhooks/0/matchConditions/0/expression
        value: >-
          (request.userInfo.username.matches('^system:serviceaccount:[^:]+:kube-scheduler-') &&
          [request.userInfo.username.split(':')[3].substring(size('kube-scheduler-'))].all(name,
          name in $(ROUTER_FIRST_MEMBERS) ? $(ROUTER_FIRST_MEMBERS)[name] == 'default-scheduler' :
          !(name in $(ROUTER_GROUPS)) && name.matches('-([2-9]|[1-9][0-9]+)$') &&
          name.substring(0, name.lastIndexOf('-')) in $(ROUTER_GROUPS) + $(ROUTER_FIRST_MEMBERS).map(first, first)) ||
          'nodeshuffler.io/needs-binder' in object.metadata.?annotations.orValue({}))
      - op: replace
        path: /webhooks/1/matchConditions/0/expression
        value: >-
          !(request.userInfo.username.matches('^system:serviceaccount:[^:]+:kube-scheduler-') &&
          [request.userInfo.username.split(':')[3].substring(size('kube-scheduler-'))].all(name,
          name in $(ROUTER_FIRST_MEMBERS) ? $(ROUTER_FIRST_MEMBERS)[name] == 'default-scheduler' :
          !(name in $(ROUTER_GROUPS)) && name.matches('-([2-9]|[1-9][0-9]+)$') &&
          name.substring(0, name.lastIndexOf('-')) in $(ROUTER_GROUPS) + $(ROUTER_FIRST_MEMBERS).map(first, first)) ||
          'nodeshuffler.io/needs-binder' in object.metadata.?annotations.orValue({}))
      - op: replace
        path: /webhooks/2/matchConditions/0/expression
        value: >-
          (request.userInfo.username.matches('^system:serviceaccount:[^:]+:kube-scheduler-') &&
          [request.userInfo.username.split(':')[3].substring(size('kube-scheduler-'))].all(name,
          name in $(ROUTER_FIRST_MEMBERS) ? $(ROUTER_FIRST_MEMBERS)[name] == 'default-scheduler' :
          !(name in $(ROUTER_GROUPS)) && name.matches('-([2-9]|[1-9][0-9]+)$') &&
          name.substring(0, name.lastIndexOf('-')) in $(ROUTER_GROUPS) + $(ROUTER_FIRST_MEMBERS).map(first, first)))
      - op: replace
        path: /webhooks/3/matchConditions/0/expression
        value: >-
          !(request.userInfo.username.matches('^system:serviceaccount:[^:]+:kube-scheduler-') &&
          [request.userInfo.username.split(':')[3].substring(size('kube-scheduler-'))].all(name,
          name in $(ROUTER_FIRST_MEMBERS) ? $(ROUTER_FIRST_MEMBERS)[name] == 'default-scheduler' :
          !(name in $(ROUTER_GROUPS)) && name.matches('-([2-9]|[1-9][0-9]+)$') &&
          name.substring(0, name.lastIndexOf('-')) in $(ROUTER_GROUPS) + $(ROUTER_FIRST_MEMBERS).map(first, first)))
