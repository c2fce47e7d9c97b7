# The chart refuses any other value, except `global` and top-level keys that start with x-, for YAML anchors.
# Quote text that looks like a number or a boolean, such as the tag "1.10", or use --set-string.

# No image is published. Build the Dockerfile, push it, and name it here.
image:
  repository: registry.invalid/node-shuffler
  tag: 0.2.0
  # As sha256:..., in place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# If empty, an installation stays where it is, and a new one goes to that of `helm -n`, else to node-shuffler.
namespace: ""
# Whether to create the namespace above, or node-shuffler, if it is missing. The chart never deletes one.
# One that it creates enforces the `restricted` Pod Security level.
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
# It also covers the 200Mi more that the largest plan takes while it is made.
resources:
  requests: {cpu: 100m, memory: 96Mi}
  limits: {memory: 512Mi}

# Some managed clusters allow this class only with a ResourceQuota.
priorityClassName: system-cluster-critical
nodeSelector: {kubernetes.io/os: linux}
tolerations: []
affinity: {}

# For every pod: the controller's, the router's and the members'. `router` and each group take the same two, which win.
podLabels: {}
podAnnotations: {}

# Groups of stock kube-schedulers that share the pods which name the group; see docs/groups.md. For example:
#   groups:
#     shards: {members: 4}
# Each group takes these:
#   members     Required: 1 to 64. To resize the group, change it and upgrade.
#   group       Its name, if not the key. default-scheduler takes over the pods that name no scheduler.
#   percent     For default-scheduler: how many of 100 workloads it takes; all by default. See docs/rollout.md.
#   namespaceSelector
#               For default-scheduler: a label selector for the namespaces whose workloads it may take.
#   config      Your KubeSchedulerConfiguration. Its scheduler name, Lease and kubeconfig are replaced.
#   qps         Each member's requests a second: that in config, else 500. The burst is twice that.
#   replicas    For each member; 2 by default. One leads.
#   resources   For each replica. Replaces the default, requests of 100m CPU and 128Mi, as a whole.
#   image       A whole reference. By default registry.k8s.io/kube-scheduler of the cluster's version.
#   namespace   kube-system by default. It must exist, or be the chart's own.
#   adopts      More scheduler names for the first member, which serves the unused ones up to NAME-64 anyway.
#   extraArgs   More flags for kube-scheduler, such as --v=4. One that the group relies on is refused.
#   extraRules  More RBAC rules, such as [{apiGroups: [scheduling.x-k8s.io], resources: [podgroups], verbs: [list, watch]}].
#   priorityClassName
#               system-cluster-critical by default in kube-system, and elsewhere none. "" is none.
#   imagePullSecrets, nodeSelector, tolerations, affinity, podLabels, podAnnotations
#               For the members' pods, which do not take the controller's first four.
groups: {}

crds:
  # Whether the first installation brings the CRDs. Set it to false to keep Gödel's, though `groups` needs ours, which
  # accepts all that Gödel's does. If Helm 4 reports a conflict, apply crds/ first or set this to false.
  # A parent chart must list this one under `dependencies`, or only --skip-crds leaves them out.
  install: true

# The router's process also runs the binder, which checks every scheduler's binds; see docs/binder.md.
router:
  # Unset, it runs if there is a group to route. With `true` and no group, it is the binder alone.
  enabled: null
  # Groups to route besides those above, such as one from `shuffler scheduler-config --members`.
  groups: []
  # The same for groups made with --group, by their first member: {shards: default-scheduler}.
  # The binder's webhooks know a member by its name.
  firstMembers: {}
  replicas: 2
  # More flags for `shuffler router`, such as --leader-elect-lease-duration.
  extraArgs: []
  # Each replica follows every pod. The limit covers 150,000 of them, but raise the request to 256Mi for so many.
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 384Mi}
  # Unset, each of these three is the controller's. Set, even as empty, it replaces that.
  nodeSelector: null
  tolerations: null
  affinity: null
  podLabels: {}
  podAnnotations: {}
  certManager:
    # Whether cert-manager issues its certificate, rather than the router itself.
    # The router then has no right to any Secret or webhook configuration.
    enabled: false
    # An issuer of yours, as {kind: ClusterIssuer, name: ...}. Without one, the chart adds a CA for the router alone.
    # Yours must fill in ca.crt.
    issuerRef: {}

# Keys that your mutating webhooks set on nodes. Without them, the admission policies refuse our writes.
# A stolen token of ours can change these keys too. --set replaces a list, so repeat the keys that it has.
admissionPolicy:
  allowedLabels: []
  allowedAnnotations: []
  allowedTaints: []

monitoring:
  # Monitors for our pods and the members, alert rules and a Grafana dashboard. Needs the Prometheus Operator's CRDs.
  enabled: false
  # Labels by which your Prometheus and Grafana select them. Grafana's sidecar must search this namespace.
  # The dashboard does not tell clusters apart, so give it a data source that holds only one.
  labels: {}
  # Members are sought in kube-system, in the namespaces of `groups`, and in these. Whoever can label a pod there can
  # get a token that reads the control plane's metrics.
  memberNamespaces: []
