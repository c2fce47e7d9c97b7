apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: { {{- include "labels" . -}} }
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      {{- $pod := dict "selector" (include "labels" . | fromYaml) "sources" (dict "" .Values) }}
      {{- include "node-shuffler.podMetadata" $pod | nindent 6 }}
    spec:
      serviceAccountName: node-shuffler
      {{- range $key := list "priorityClassName" "nodeSelector" "tolerations" "affinity" "imagePullSecrets" }}
      {{- with get $.Values $key }}
      {{ $key }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: DoNotSchedule
          nodeTaintsPolicy: Honor
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels: { {{- include "labels" . -}} }
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: shuffler
          image: {{ include "node-shuffler.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - run
            - --metrics-address=:8080
            # The web page has no login, so only `kubectl port-forward` may reach it.
            - --ui-address=127.0.0.1:8081
            - --log-format=json
            - --config=/etc/node-shuffler/policy.yaml
            - {{ printf "--rebalance-delay=%v" .Values.rebalanceDelay | quote }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
            periodSeconds: 5
          resources: {{ toJson .Values.resources }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            # The whole folder: the kubelet never updates a subPath.
            - {name: policy, mountPath: /etc/node-shuffler, readOnly: true}
      volumes:
        - name: policy
          configMap: {name: node-shuffler}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { {{- include "labels" . -}} }
---
apiVersion: v1
kind: Service
metadata:
  name: node-shuffler-metrics
  namespace: {{ include "node-shuffler.namespace" . | quote }}
  labels: { {{- include "labels" . -}} }
spec:
  clusterIP: None
  # A replica that is not ready is the one whose metrics matter most.
  publishNotReadyAddresses: true
  selector: { {{- include "labels" . -}} }
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
