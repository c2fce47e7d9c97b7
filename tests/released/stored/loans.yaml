# What 0.1.0 stored for a group. node-0007 is on loan, node-0003 is being lent, and node-0006 is going home.
apiVersion: scheduling.godel.kubewharf.io/v1alpha1
kind: Scheduler
metadata:
  name: shards
  labels:
    app.kubernetes.io/instance: shards
    app.kubernetes.io/name: partition-scheduler
spec:
  adopts:
  - shards-3
  group: shards
  labelNodes: true
  lease:
    name: kube-scheduler-shards
    namespace: default
---
apiVersion: scheduling.godel.kubewharf.io/v1alpha1
kind: Scheduler
metadata:
  name: shards-2
  labels:
    app.kubernetes.io/instance: shards-2
    app.kubernetes.io/name: partition-scheduler
spec:
  adopts: []
  group: shards
  labelNodes: true
  lease:
    name: kube-scheduler-shards-2
    namespace: default
---
apiVersion: nodeshuffler.io/v1alpha1
kind: NodePartition
metadata:
  name: shards
status:
  borrowedNodes: 2
  conditions:
  - lastTransitionTime: '2026-12-31T07:43:03Z'
    message: Every partition is within the tolerance.
    reason: Balanced
    status: 'True'
    type: Balanced
  - lastTransitionTime: '2026-12-31T07:43:03Z'
    message: Pods, nodes and volumes are being watched.
    reason: Watching
    status: 'True'
    type: LoansReady
  lastCause: no owner was set
  lastMoveTime: '2026-12-31T07:43:02Z'
  lentNodes: 0
  nodes: 6
  pendingPods: 1
  schedulerTimeout: 2m
  state: Active
  targetNodes: 4
  unschedulablePods: 1
---
apiVersion: nodeshuffler.io/v1alpha1
kind: NodePartition
metadata:
  name: shards-2
status:
  borrowedNodes: 0
  conditions:
  - lastTransitionTime: '2026-12-31T07:43:03Z'
    message: Every partition is within the tolerance.
    reason: Balanced
    status: 'True'
    type: Balanced
  - lastTransitionTime: '2026-12-31T07:43:03Z'
    message: Pods, nodes and volumes are being watched.
    reason: Watching
    status: 'True'
    type: LoansReady
  lastCause: no owner was set
  lastMoveTime: '2026-12-31T07:43:03Z'
  lentNodes: 2
  nodes: 2
  pendingPods: 0
  schedulerTimeout: 2m
  state: Active
  targetNodes: 4
  unschedulablePods: 0
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: kube-scheduler-shards
spec:
  holderIdentity: kube-scheduler-shards
  renewTime: '2026-12-31T07:44:00.102383Z'
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: kube-scheduler-shards-2
spec:
  holderIdentity: kube-scheduler-shards-2
  renewTime: '2026-12-31T07:43:59.970002Z'
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: node-shuffler
  annotations:
    nodeshuffler.io/leader-status: '{"holder":"vm_65c6bd43","version":"0.1.0","flags":{"scheduler-timeout":"2m","require-heartbeat":"false","settle":"0.5s","rebalance-delay":"0s","concurrency":"16","max-moves-per-second":"100","dry-run":"false","watch-timeout":"2m","drain-delay":"5m","handoff-timeout":"10m","max-unavailable":"100%","loan-duration":"5m","leader-elect":"true","leader-elect-lease-duration":"6s","leader-elect-renew-deadline":"4s","leader-elect-retry-period":"0.5s"},"policy":{"tolerance":"2%"}}'
spec:
  holderIdentity: ''
  leaseDurationSeconds: 6
  acquireTime: '2026-12-31T07:43:09.657127Z'
  renewTime: '2026-12-31T07:43:59.828323Z'
  leaseTransitions: 2
---
apiVersion: v1
kind: Node
metadata:
  name: node-0000
  labels:
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: node-0000
    kubernetes.io/os: linux
    nodeshuffler.io/scheduler: shards
  annotations:
    godel.bytedance.com/scheduler-name: shards
    nodeshuffler.io/last-move: '{"from":"","reason":"NoSchedulerName","cause":"no owner was set","time":"2026-12-31T07:43:02Z"}'
---
apiVersion: v1
kind: Node
metadata:
  name: node-0001
  labels:
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: node-0001
    kubernetes.io/os: linux
    nodeshuffler.io/scheduler: shards
  annotations:
    godel.bytedance.com/scheduler-name: shards
    nodeshuffler.io/last-move: '{"from":"","reason":"NoSchedulerName","cause":"no owner was set","time":"2026-12-31T07:43:02Z"}'
---
apiVersion: v1
kind: Node
metadata:
  name: node-0002
  labels:
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: node-0002
    kubernetes.io/os: linux
    nodeshuffler.io/scheduler: shards-2
  annotations:
    godel.bytedance.com/scheduler-name: shards-2
    nodeshuffler.io/last-move: '{"from":"","reason":"NoSchedulerName","cause":"no owner was set","time":"2026-12-31T07:43:02Z"}'
---
apiVersion: v1
kind: Node
metadata:
  name: node-0003
  labels:
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: node-0003
    kubernetes.io/os: linux
  annotations:
    godel.bytedance.com/scheduler-name: shards-2
    nodeshuffler.io/handoff: '{"id":"f71631a38b946d61","from":"shards-2","to":"shards","phase":"Releasing","pod":"default/third"}'
    nodeshuffler.io/last-move: '{"from":"","reason":"NoSchedulerName","cause":"no owner was set","time":"2026-12-31T07:43:02Z"}'
---
apiVersion: v1
kind: Node
metadata:
  name: node-0004
  labels:
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: node-0004
    kubernetes.io/os: linux
    nodeshuffler.io/scheduler: shards
  annotations:
    godel.bytedance.com/scheduler-name: shards
    nodeshuffler.io/last-move: '{"from":"","reason":"NoSchedulerName","cause":"no owner was set","time":"2026-12-31T07:43:02Z"}'
---
apiVersion: v1
kind: Node
metadata:
  name: node-0005
  labels:
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: node-0005
    kubernetes.io/os: linux
    nodeshuffler.io/scheduler: shards
  annotations:
    godel.bytedance.com/scheduler-name: shards
    nodeshuffler.io/last-move: '{"from":"","reason":"NoSchedulerName","cause":"no owner was set","time":"2026-12-31T07:43:02Z"}'
---
apiVersion: v1
kind: Node
metadata:
  name: node-0006
  labels:
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: node-0006
    kubernetes.io/os: linux
  annotations:
    godel.bytedance.com/scheduler-name: shards
    nodeshuffler.io/handoff: '{"id":"6c834b8d08d7246d","from":"shards","to":"shards-2","phase":"Releasing"}'
    nodeshuffler.io/last-move: '{"from":"shards-2","reason":"PodUnschedulable","cause":"pod default/second is unschedulable in shards","time":"2026-12-31T07:43:08Z"}'
    nodeshuffler.io/loan: '{"home":"shards-2","pod":"default/second","since":"2026-12-31T07:43:08Z","until":"2026-12-31T07:43:18Z"}'
---
apiVersion: v1
kind: Node
metadata:
  name: node-0007
  labels:
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: node-0007
    kubernetes.io/os: linux
    nodeshuffler.io/scheduler: shards
  annotations:
    godel.bytedance.com/scheduler-name: shards
    nodeshuffler.io/last-move: '{"from":"shards-2","reason":"PodUnschedulable","cause":"pod default/first is unschedulable in shards","time":"2026-12-31T07:43:05Z"}'
    nodeshuffler.io/loan: '{"home":"shards-2","pod":"default/first","since":"2026-12-31T07:43:05Z","until":"2027-01-01T07:43:05Z"}'
