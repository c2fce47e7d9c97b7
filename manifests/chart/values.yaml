# No image is published. Build the Dockerfile, push it, and name it here.
image:
  repository: registry.invalid/node-shuffler
  tag: 0.1.0
  pullPolicy: IfNotPresent
imagePullSecrets: []

# If empty, an installation stays where it is, and a new one goes to that of `helm -n`, else to node-shuffler.
namespace: ""
# Whether to create the namespace above, or node-shuffler, if it is missing. The chart never deletes one.
createNamespace: true

replicas: 2
rebalanceDelay: 30s
# More flags for `shuffler run`, such as --require-heartbeat.
extraArgs: []

# The policy file, without apiVersion and kind; see docs/policy.md. A change needs no restart. For example:
#   spreadBy: [topology.kubernetes.io/zone]
#   schedulers: {batch: {weight: 2}}
policy: {}

# Enough for 5,000 nodes; see docs/performance.md. There is no CPU limit, as throttling could cost the Lease.
# A group takes up to 150Mi more at 150,000 pods. The limit covers that, but raise the request to 256Mi.
resources:
  requests: {cpu: 100m, memory: 96Mi}
  limits: {memory: 512Mi}

priorityClassName: system-cluster-critical
nodeSelector: {kubernetes.io/os: linux}
tolerations: []
affinity: {}

# Keys that your mutating webhooks set on nodes. The admission policy refuses the controller's writes without them.
admissionPolicy:
  allowedLabels: []
  allowedAnnotations: []
  allowedTaints: []

monitoring:
  # A ServiceMonitor, alert rules and a Grafana dashboard. Needs the Prometheus Operator's CRDs.
  enabled: false
  # Labels by which your Prometheus and Grafana select them.
  labels: {}
