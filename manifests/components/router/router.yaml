# Written by `make manifests`. Edit manifests/chart instead.
---
# Source: node-shuffler/templates/router/deployment.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: node-shuffler-router
  labels: {app.kubernetes.io/name: node-shuffler-router}
  namespace: "node-shuffler"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: node-shuffler-router}
---
# Source: node-shuffler/templates/router/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: node-shuffler-router
  labels: {app.kubernetes.io/name: node-shuffler-router}
  namespace: "node-shuffler"
---
# Source: node-shuffler/templates/router/certificate.yaml
# The router keeps its certificate authority here. With no `data`, applying this again leaves that alone.
apiVersion: v1
kind: Secret
metadata: {"labels":{"app.kubernetes.io/name":"node-shuffler-router"},"name":"node-shuffler-router-tls","namespace":"node-shuffler"}
type: Opaque
---
# Source: node-shuffler/templates/router/binder.yaml
# No such resource exists. A group's admission policy asks for this right to learn that a binder is installed.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: node-shuffler-binder
  labels: {app.kubernetes.io/name: node-shuffler-router}
rules:
  - {apiGroups: [nodeshuffler.io], resources: [binder], verbs: [use]}
---
# Source: node-shuffler/templates/router/certificate.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {"labels":{"app.kubernetes.io/name":"node-shuffler-router"},"name":"node-shuffler-router-tls"}
rules:
  # The admission policy narrows these two patches to caBundle.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [zz-node-shuffler-router]
    verbs: [get, list, watch, patch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [node-shuffler-binder]
    verbs: [get, list, watch, patch]
---
# Source: node-shuffler/templates/router/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: node-shuffler-router
  labels: {app.kubernetes.io/name: node-shuffler-router}
rules:
  # The admission policy narrows the patch to the taint of a held node.
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, patch]}
  # The binder counts what the pods on each node take, and reads one that its watch has yet to show.
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch]}
  # An affinity may select namespaces by their labels.
  - {apiGroups: [""], resources: [namespaces], verbs: [list, watch]}
  # For claims that only one pod may use, volumes that are being made, and each node's limit of attached volumes.
  - {apiGroups: [""], resources: [persistentvolumeclaims, persistentvolumes], verbs: [list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [csinodes], verbs: [list, watch]}
  # A pod may ask for a device as an extended resource.
  - {apiGroups: [resource.k8s.io], resources: [deviceclasses], verbs: [list, watch]}
  # A scheduler's default constraints apply to the pods of a Service. Watched only while a group has a hard one.
  - {apiGroups: [""], resources: [services], verbs: [list, watch]}
  - {apiGroups: [scheduling.godel.kubewharf.io], resources: [schedulers], verbs: [get, list, watch]}
  # A Scheduler may name a Lease in any namespace as its heartbeat.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch]}
---
# Source: node-shuffler/templates/router/binder.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: node-shuffler-binder
  labels: {app.kubernetes.io/name: node-shuffler-router}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: node-shuffler-binder}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:serviceaccounts"}
---
# Source: node-shuffler/templates/router/certificate.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {"labels":{"app.kubernetes.io/name":"node-shuffler-router"},"name":"node-shuffler-router-tls"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: node-shuffler-router-tls}
subjects:
  - {kind: ServiceAccount, name: node-shuffler-router, namespace: "node-shuffler"}
---
# Source: node-shuffler/templates/router/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: node-shuffler-router
  labels: {app.kubernetes.io/name: node-shuffler-router}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: node-shuffler-router}
subjects:
  - {kind: ServiceAccount, name: node-shuffler-router, namespace: "node-shuffler"}
---
# Source: node-shuffler/templates/router/certificate.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {"labels":{"app.kubernetes.io/name":"node-shuffler-router"},"name":"node-shuffler-router-tls","namespace":"node-shuffler"}
rules:
  # Not `create`: a Secret of that name could then ask for the token of any ServiceAccount in the namespace.
  - {apiGroups: [""], resources: [secrets], resourceNames: [node-shuffler-router-tls], verbs: [get, list, watch, patch]}
---
# Source: node-shuffler/templates/router/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: node-shuffler-router
  labels: {app.kubernetes.io/name: node-shuffler-router}
  namespace: "node-shuffler"
rules:
  # RBAC cannot limit a create to one name. The admission policy does.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [node-shuffler-binder], verbs: [patch]}
---
# Source: node-shuffler/templates/router/certificate.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {"labels":{"app.kubernetes.io/name":"node-shuffler-router"},"name":"node-shuffler-router-tls","namespace":"node-shuffler"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: node-shuffler-router-tls}
subjects:
  - {kind: ServiceAccount, name: node-shuffler-router, namespace: "node-shuffler"}
---
# Source: node-shuffler/templates/router/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: node-shuffler-router
  labels: {app.kubernetes.io/name: node-shuffler-router}
  namespace: "node-shuffler"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: node-shuffler-router}
subjects:
  - {kind: ServiceAccount, name: node-shuffler-router, namespace: "node-shuffler"}
---
# Source: node-shuffler/templates/router/deployment.yaml
apiVersion: v1
kind: Service
metadata:
  name: node-shuffler-router
  labels: {app.kubernetes.io/name: node-shuffler-router}
  namespace: "node-shuffler"
spec:
  selector: {app.kubernetes.io/name: node-shuffler-router}
  ports:
    - {name: webhook, port: 443, targetPort: https}
---
# Source: node-shuffler/templates/router/deployment.yaml
apiVersion: v1
kind: Service
metadata:
  name: node-shuffler-router-metrics
  namespace: "node-shuffler"
  labels: {app.kubernetes.io/name: node-shuffler-router}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: node-shuffler-router}
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
---
# Source: node-shuffler/templates/router/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: node-shuffler-router
  labels: {app.kubernetes.io/name: node-shuffler-router}
  namespace: "node-shuffler"
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: node-shuffler-router}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels: {"app.kubernetes.io/name":"node-shuffler-router","nodeshuffler.io/route":"false"}
    spec:
      serviceAccountName: node-shuffler-router
      priorityClassName: "system-cluster-critical"
      nodeSelector: {"kubernetes.io/os":"linux"}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: DoNotSchedule
          nodeTaintsPolicy: Honor
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels: {app.kubernetes.io/name: node-shuffler-router}
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: router
          image: "registry.invalid/node-shuffler:0.2.0"
          imagePullPolicy: IfNotPresent
          args:
            - router
            - --address=:9443
            # Where the other replicas reach this one while it leads the binder. The brackets suit IPv4 too.
            - --advertise-address=[$(POD_IP)]:9443
            - --metrics-address=:8080
            - --log-format=json
            - --config=/etc/node-shuffler/policy.yaml
            # The API server goes on calling a pod for a moment after it is told to stop.
            - --shutdown-delay=5s
          env:
            - name: POD_IP
              valueFrom: {fieldRef: {apiVersion: v1, fieldPath: status.podIP}}
          ports:
            # In 0.1.0 its name is webhook. So during an upgrade the Service leaves out those pods, which have no binder:
            # a first member that reached one would bind unguarded, while the others bind through a new one.
            - {name: https, containerPort: 9443}
            - {name: metrics, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
            periodSeconds: 5
          resources: {"limits":{"memory":"384Mi"},"requests":{"cpu":"100m","memory":"128Mi"}}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            # Whole folders: the kubelet never updates a subPath.
            - {name: policy, mountPath: /etc/node-shuffler, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: policy
          configMap: {name: node-shuffler}
        # Python loads a key only from a file. This one is on no disk.
        - name: tmp
          emptyDir: {medium: Memory, sizeLimit: 1Mi}
---
# Source: node-shuffler/templates/router/webhook.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  # Webhooks are called in the order of these names, and another may be what sets a pod's scheduler.
  name: zz-node-shuffler-router
  labels: {app.kubernetes.io/name: node-shuffler-router}
  annotations:
    # Or AKS would exempt its own namespaces, and the binder would not see their binds.
    admissions.enforcer/disabled: "true"
webhooks:
  - name: groups.route.nodeshuffler.io
    admissionReviewVersions: [v1]
    clientConfig: {"service":{"name":"node-shuffler-router","namespace":"node-shuffler","path":"/route"}}
    failurePolicy: Ignore
    sideEffects: None
    timeoutSeconds: 2
    # A policy that is called again may give the pod the group's name again.
    reinvocationPolicy: IfNeeded
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], scope: Namespaced, operations: [CREATE, UPDATE]}
    matchConditions:
      - name: names-a-group
        expression: object.spec.schedulerName in ["shards"]
      - name: new-or-applied-again
        expression: >-
          request.operation == 'CREATE' ? !has(object.spec.nodeName) :
          (object.spec.schedulerName != oldObject.spec.schedulerName && has(oldObject.metadata.annotations) &&
          'nodeshuffler.io/routed-from' in oldObject.metadata.annotations &&
          oldObject.metadata.annotations['nodeshuffler.io/routed-from'] == object.spec.schedulerName)
      # No objectSelector: a routed pod may be given this label later, and then applied again.
      - name: not-exempt
        expression: >-
          request.operation != 'CREATE' || !has(object.metadata.labels) ||
          !('nodeshuffler.io/route' in object.metadata.labels) || object.metadata.labels['nodeshuffler.io/route'] != 'false'
  - name: default-scheduler.route.nodeshuffler.io
    admissionReviewVersions: [v1]
    clientConfig: {"service":{"name":"node-shuffler-router","namespace":"node-shuffler","path":"/route"}}
    failurePolicy: Ignore
    sideEffects: None
    timeoutSeconds: 2
    # A policy that is called again may give the pod the group's name again.
    reinvocationPolicy: IfNeeded
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], scope: Namespaced, operations: [CREATE, UPDATE]}
    matchConditions:
      - name: names-a-group
        expression: object.spec.schedulerName in ["default-scheduler"]
      - name: new-or-applied-again
        expression: >-
          request.operation == 'CREATE' ? !has(object.spec.nodeName) :
          (object.spec.schedulerName != oldObject.spec.schedulerName && has(oldObject.metadata.annotations) &&
          'nodeshuffler.io/routed-from' in oldObject.metadata.annotations &&
          oldObject.metadata.annotations['nodeshuffler.io/routed-from'] == object.spec.schedulerName)
      # No objectSelector: a routed pod may be given this label later, and then applied again.
      - name: not-exempt
        expression: >-
          request.operation != 'CREATE' || !has(object.metadata.labels) ||
          !('nodeshuffler.io/route' in object.metadata.labels) || object.metadata.labels['nodeshuffler.io/route'] != 'false'
      - name: not-of-a-daemon-set
        expression: >-
          !has(object.metadata.ownerReferences) ||
          !object.metadata.ownerReferences.exists(owner, owner.kind == 'DaemonSet')
      - name: not-a-mirror
        expression: >-
          !has(object.metadata.annotations) || !('kubernetes.io/config.mirror' in object.metadata.annotations)
      # No namespaceSelector: some platforms add terms to it, and applying this again would then be a conflict.
      - name: not-the-system
        expression: >-
          !(request.namespace in ["kube-system","node-shuffler"])
---
# Source: node-shuffler/templates/router/binder.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: node-shuffler-binder
  labels: {app.kubernetes.io/name: node-shuffler-router}
  annotations:
    # Or AKS would exempt its own namespaces, and the binder would not see their binds.
    admissions.enforcer/disabled: "true"
webhooks:
  # While the binder is away, only one scheduler may bind a group's pods: the first member, or the cluster's own.
  - name: members.binder.nodeshuffler.io
    admissionReviewVersions: [v1]
    clientConfig:
      service: {name: node-shuffler-router, namespace: "node-shuffler", path: /bind}
    failurePolicy: Fail
    sideEffects: NoneOnDryRun
    timeoutSeconds: 5
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods/binding, bindings], scope: Namespaced, operations: [CREATE]}
    matchConditions:
      - name: caller
        expression: "request.userInfo.username.matches('^system:serviceaccount:[^:]+:kube-scheduler-(shards-([2-9]|[1-9][0-9]+))$') || 'nodeshuffler.io/needs-binder' in object.metadata.?annotations.orValue({})"
  - name: others.binder.nodeshuffler.io
    admissionReviewVersions: [v1]
    clientConfig:
      service: {name: node-shuffler-router, namespace: "node-shuffler", path: /bind}
    failurePolicy: Ignore
    sideEffects: NoneOnDryRun
    timeoutSeconds: 5
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods/binding, bindings], scope: Namespaced, operations: [CREATE]}
    matchConditions:
      - name: caller
        expression: "!(request.userInfo.username.matches('^system:serviceaccount:[^:]+:kube-scheduler-(shards-([2-9]|[1-9][0-9]+))$') || 'nodeshuffler.io/needs-binder' in object.metadata.?annotations.orValue({}))"
  # A member that cannot bind must not evict either. Others would take the room, and it would evict again.
  - name: members.evictions.nodeshuffler.io
    admissionReviewVersions: [v1]
    clientConfig:
      service: {name: node-shuffler-router, namespace: "node-shuffler", path: /evict}
    failurePolicy: Fail
    sideEffects: NoneOnDryRun
    timeoutSeconds: 5
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods/status], scope: Namespaced, operations: [UPDATE]}
    matchConditions:
      - name: caller
        expression: "request.userInfo.username.matches('^system:serviceaccount:[^:]+:kube-scheduler-(shards-([2-9]|[1-9][0-9]+))$')"
      - name: is-a-kube-scheduler
        expression: request.userInfo.username.matches('^system:serviceaccount:[^:]+:kube-scheduler-')
      - name: marks-a-victim
        expression: "object.status.?conditions.orValue([]).exists(each, each.type == 'DisruptionTarget' && each.status == 'True' && each.?reason.orValue('') == 'PreemptionByScheduler') && !oldObject.status.?conditions.orValue([]).exists(each, each.type == 'DisruptionTarget' && each.status == 'True' && each.?reason.orValue('') == 'PreemptionByScheduler')"
  - name: others.evictions.nodeshuffler.io
    admissionReviewVersions: [v1]
    clientConfig:
      service: {name: node-shuffler-router, namespace: "node-shuffler", path: /evict}
    failurePolicy: Ignore
    sideEffects: NoneOnDryRun
    timeoutSeconds: 5
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods/status], scope: Namespaced, operations: [UPDATE]}
    matchConditions:
      - name: caller
        expression: "!(request.userInfo.username.matches('^system:serviceaccount:[^:]+:kube-scheduler-(shards-([2-9]|[1-9][0-9]+))$'))"
      - name: is-a-kube-scheduler
        expression: request.userInfo.username.matches('^system:serviceaccount:[^:]+:kube-scheduler-')
      - name: marks-a-victim
        expression: "object.status.?conditions.orValue([]).exists(each, each.type == 'DisruptionTarget' && each.status == 'True' && each.?reason.orValue('') == 'PreemptionByScheduler') && !oldObject.status.?conditions.orValue([]).exists(each, each.type == 'DisruptionTarget' && each.status == 'True' && each.?reason.orValue('') == 'PreemptionByScheduler')"
---
# Source: node-shuffler/templates/router/flow-schema.yaml
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: node-shuffler-router
  labels: {"app.kubernetes.io/name":"node-shuffler-router"}
spec:
  priorityLevelConfiguration: {name: leader-election}
  matchingPrecedence: 250
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount: {name: node-shuffler-router, namespace: "node-shuffler"}
      resourceRules:
        - {apiGroups: [coordination.k8s.io], resources: [leases], namespaces: ["*"], verbs: [get, create, update, patch]}
---
# Source: node-shuffler/templates/router/admission-policy.yaml
# RBAC cannot limit a patch to some fields, or a create to one name. This does.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: node-shuffler-router
  labels: {app.kubernetes.io/name: node-shuffler-router}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: ["*"], resources: [nodes], operations: [UPDATE]}
      - {apiGroups: [coordination.k8s.io], apiVersions: ["*"], resources: [leases], operations: [CREATE]}
      - apiGroups: [admissionregistration.k8s.io]
        apiVersions: ["*"]
        resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
        operations: [UPDATE]
  matchConditions:
    # kustomize may move the ServiceAccount, and rewrites no expression. So this takes any namespace.
    - name: node-shuffler-router
      expression: request.userInfo.username.matches('^system:serviceaccount:[^:]+:node-shuffler-router$')
  variables:
    # Keys that mutating webhooks set. Overlays patch these three by their position.
    - name: allowedLabels
      expression: "[]"
    - name: allowedAnnotations
      expression: "[]"
    - name: allowedTaints
      expression: "[]"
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
    # What has changed, but for labels, annotations and taints.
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
    - {name: newWebhooks, expression: "variables.new.?webhooks.orValue([])"}
    - {name: oldWebhooks, expression: "variables.old.?webhooks.orValue([])"}
    # Each of the rest lists what has changed and may not: first what was set, then what was removed.
    - name: labels
      expression: >-
        (variables.newLabels.filter(key, variables.newLabels[?key] != variables.oldLabels[?key]) +
        variables.oldLabels.filter(key, !(key in variables.newLabels)))
        .filter(key, !(key in variables.allowedLabels))
    - name: annotations
      expression: >-
        (variables.newAnnotations.filter(key, variables.newAnnotations[?key] != variables.oldAnnotations[?key]) +
        variables.oldAnnotations.filter(key, !(key in variables.newAnnotations)))
        .filter(key, !(key in variables.allowedAnnotations))
    - name: taints
      expression: >-
        (variables.newTaints.filter(taint, !(taint in variables.oldTaints)) +
        variables.oldTaints.filter(taint, !(taint in variables.newTaints)))
        .filter(taint, taint.key != 'nodeshuffler.io/held' || taint.effect != 'PreferNoSchedule')
        .map(taint, taint.key).filter(key, !(key in variables.allowedTaints))
  validations:
    - expression: request.operation == 'UPDATE' || variables.new.metadata.name == 'node-shuffler-binder'
      message: node-shuffler-router may create only the Lease node-shuffler-binder
    # The advice comes before the keys, since a long message is cut short.
    - expression: >-
        request.operation == 'CREATE' || size(variables.labels) + size(variables.annotations) + size(variables.taints) == 0
      message: node-shuffler-router may change only its own taint, and the keys in the chart value admissionPolicy
      messageExpression: >-
        'node-shuffler-router may change only its own taint. If a mutating webhook sets these, add them to the chart values' +
        (size(variables.labels) == 0 ? '' : ' admissionPolicy.allowedLabels={' + variables.labels.join(',') + '}') +
        (size(variables.annotations) == 0 ? '' : ' admissionPolicy.allowedAnnotations={' + variables.annotations.join(',') + '}') +
        (size(variables.taints) == 0 ? '' : ' admissionPolicy.allowedTaints={' + variables.taints.join(',') + '}')
    - expression: request.operation == 'CREATE' || variables.fields.all(field, field == 'webhooks')
      message: node-shuffler-router may not change the spec, the status or other metadata
      messageExpression: >-
        'node-shuffler-router may not change ' + variables.fields.filter(field, field != 'webhooks').join(', ') +
        '. If a mutating webhook does, have it skip ' + request.userInfo.username
    - expression: >-
        request.operation == 'CREATE' ||
        variables.newWebhooks.map(webhook, webhook.name) == variables.oldWebhooks.map(webhook, webhook.name) &&
        variables.newWebhooks.all(new, variables.oldWebhooks.exists(old,
        old.all(key, key in new) && new.all(key, key == 'clientConfig' || new[?key] == old[?key]) &&
        old.clientConfig.all(key, key == 'caBundle' || key in new.clientConfig) &&
        new.clientConfig.all(key, key == 'caBundle' || new.clientConfig[?key] == old.clientConfig[?key])))
      message: node-shuffler-router may change nothing of a webhook but its caBundle
---
# Source: node-shuffler/templates/router/admission-policy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: node-shuffler-router
  labels: {app.kubernetes.io/name: node-shuffler-router}
spec:
  policyName: node-shuffler-router
  validationActions: [Deny]

