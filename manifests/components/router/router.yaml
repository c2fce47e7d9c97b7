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
# Source: node-shuffler/templates/router/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: node-shuffler-router
  labels: {app.kubernetes.io/name: node-shuffler-router}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
  - {apiGroups: [scheduling.godel.kubewharf.io], resources: [schedulers], verbs: [get, list, watch]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch]}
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
    - {name: webhook, port: 443, targetPort: webhook}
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
          image: "registry.invalid/node-shuffler:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - router
            - --address=:9443
            - --cert-dir=/etc/node-shuffler-router
            - --metrics-address=:8080
            - --log-format=json
            - --config=/etc/node-shuffler/policy.yaml
            # The API server goes on calling a pod for a moment after it is told to stop.
            - --shutdown-delay=5s
          ports:
            - {name: webhook, containerPort: 9443}
            - {name: metrics, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
            periodSeconds: 5
          resources: {"limits":{"memory":"256Mi"},"requests":{"cpu":"100m","memory":"96Mi"}}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            # Whole folders: the kubelet never updates a subPath.
            - {name: policy, mountPath: /etc/node-shuffler, readOnly: true}
            - {name: certificate, mountPath: /etc/node-shuffler-router, readOnly: true}
      volumes:
        - name: policy
          configMap: {name: node-shuffler}
        - name: certificate
          secret: {secretName: node-shuffler-router-issued}
---
# Source: node-shuffler/templates/router/webhook.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  # Webhooks are called in the order of these names, and another may be what sets a pod's scheduler.
  name: zz-node-shuffler-router
  labels: {app.kubernetes.io/name: node-shuffler-router}
  annotations:
    cert-manager.io/inject-ca-from: node-shuffler/node-shuffler-router
webhooks:
  - name: groups.router.nodeshuffler.io
    admissionReviewVersions: [v1]
    clientConfig: {"service":{"name":"node-shuffler-router","namespace":"node-shuffler","path":"/route"}}
    failurePolicy: Ignore
    sideEffects: None
    timeoutSeconds: 2
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], scope: Namespaced, operations: [CREATE, UPDATE]}
    objectSelector:
      matchExpressions:
        - {key: nodeshuffler.io/route, operator: NotIn, values: ["false"]}
    matchConditions:
      - name: names-a-group
        expression: object.spec.schedulerName in ["shards"]
      - name: new-or-applied-again
        expression: >-
          request.operation == 'CREATE' ? !has(object.spec.nodeName) :
          (object.spec.schedulerName != oldObject.spec.schedulerName && has(oldObject.metadata.annotations) &&
          'nodeshuffler.io/routed-from' in oldObject.metadata.annotations &&
          oldObject.metadata.annotations['nodeshuffler.io/routed-from'] == object.spec.schedulerName)
  - name: default-scheduler.router.nodeshuffler.io
    admissionReviewVersions: [v1]
    clientConfig: {"service":{"name":"node-shuffler-router","namespace":"node-shuffler","path":"/route"}}
    failurePolicy: Ignore
    sideEffects: None
    timeoutSeconds: 2
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], scope: Namespaced, operations: [CREATE, UPDATE]}
    objectSelector:
      matchExpressions:
        - {key: nodeshuffler.io/route, operator: NotIn, values: ["false"]}
    matchConditions:
      - name: names-a-group
        expression: object.spec.schedulerName in ["default-scheduler"]
      - name: new-or-applied-again
        expression: >-
          request.operation == 'CREATE' ? !has(object.spec.nodeName) :
          (object.spec.schedulerName != oldObject.spec.schedulerName && has(oldObject.metadata.annotations) &&
          'nodeshuffler.io/routed-from' in oldObject.metadata.annotations &&
          oldObject.metadata.annotations['nodeshuffler.io/routed-from'] == object.spec.schedulerName)
      - name: not-of-a-daemon-set
        expression: >-
          !has(object.metadata.ownerReferences) ||
          !object.metadata.ownerReferences.exists(owner, owner.kind == 'DaemonSet')
      - name: not-a-mirror
        expression: >-
          !has(object.metadata.annotations) || !('kubernetes.io/config.mirror' in object.metadata.annotations)
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: ["kube-system","node-shuffler"]}
---
# Source: node-shuffler/templates/router/cert-manager.yaml
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: node-shuffler-router
  labels: {app.kubernetes.io/name: node-shuffler-router}
  namespace: "node-shuffler"
spec:
  # Not the name of Helm's Secret, so that a release can change from one to the other.
  secretName: node-shuffler-router-issued
  dnsNames: ["node-shuffler-router.node-shuffler.svc"]
  issuerRef: {"kind":"Issuer","name":"node-shuffler-router"}
---
# Source: node-shuffler/templates/router/cert-manager.yaml
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {"labels":{"app.kubernetes.io/name":"node-shuffler-router"},"name":"node-shuffler-router-ca","namespace":"node-shuffler"}
spec:
  isCA: true
  commonName: node-shuffler-router-ca
  duration: 87600h
  privateKey: {rotationPolicy: Never}
  secretName: node-shuffler-router-ca
  issuerRef: {kind: Issuer, name: node-shuffler-router-self-signed}
---
# Source: node-shuffler/templates/router/cert-manager.yaml
# A CA that outlasts the certificate, so that a renewal does not change what the API server trusts.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: node-shuffler-router
  labels: {app.kubernetes.io/name: node-shuffler-router}
  namespace: "node-shuffler"
spec:
  ca: {secretName: node-shuffler-router-ca}
---
# Source: node-shuffler/templates/router/cert-manager.yaml
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {"labels":{"app.kubernetes.io/name":"node-shuffler-router"},"name":"node-shuffler-router-self-signed","namespace":"node-shuffler"}
spec:
  selfSigned: {}
