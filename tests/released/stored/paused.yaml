# Written by tests/released/record.py.
apiVersion: scheduling.godel.kubewharf.io/v1alpha1
kind: Scheduler
metadata:
  name: batch
spec:
  handoff: Acknowledge
  labelNodes: true
---
apiVersion: scheduling.godel.kubewharf.io/v1alpha1
kind: Scheduler
metadata:
  name: services
spec:
  handoff: Acknowledge
  labelNodes: true
status:
  lastUpdateTime: '2026-12-25T15:27:35.200882Z'
---
apiVersion: scheduling.godel.kubewharf.io/v1alpha1
kind: Scheduler
metadata:
  name: training
spec:
  handoff: Drain
  labelNodes: true
  lease:
    name: training
    namespace: default
  nodeSelector:
    matchExpressions:
    - key: topology.kubernetes.io/zone
      operator: Exists
    matchLabels:
      accelerator: gpu
  schedulerName: gpu-scheduler
  weight: 3
---
apiVersion: nodeshuffler.io/v1alpha1
kind: NodePartition
metadata:
  name: batch
status:
  conditions:
  - lastTransitionTime: '2026-12-25T15:27:33Z'
    message: Moves wait for `shuffler resume`.
    reason: Paused
    status: 'False'
    type: Balanced
  lastCause: services joined
  nodes: 13
  schedulerTimeout: 2m
  state: Active
  targetNodes: 9
---
apiVersion: nodeshuffler.io/v1alpha1
kind: NodePartition
metadata:
  name: services
status:
  conditions:
  - lastTransitionTime: '2026-12-25T15:27:33Z'
    message: Moves wait for `shuffler resume`.
    reason: Paused
    status: 'False'
    type: Balanced
  lastCause: services joined
  nodes: 0
  schedulerTimeout: 2m
  state: Active
  targetNodes: 4
---
apiVersion: nodeshuffler.io/v1alpha1
kind: NodePartition
metadata:
  name: training
status:
  conditions:
  - lastTransitionTime: '2026-12-25T15:27:33Z'
    message: Moves wait for `shuffler resume`.
    reason: Paused
    status: 'False'
    type: Balanced
  lastCause: no owner was set
  nodes: 2
  schedulerTimeout: 2m
  state: Active
  targetNodes: 2
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: node-shuffler
  annotations:
    nodeshuffler.io/paused: moves
spec:
  holderIdentity: ''
  leaseDurationSeconds: 6
  acquireTime: '2026-12-25T15:27:34.976232Z'
  renewTime: '2026-12-25T15:27:34.976232Z'
  leaseTransitions: 1
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: training
spec:
  holderIdentity: training
  renewTime: '2026-12-25T15:27:35.313246Z'
---
apiVersion: v1
kind: Node
metadata:
  name: gpu-0000
  labels:
    accelerator: gpu
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: gpu-0000
    kubernetes.io/os: linux
    nodeshuffler.io/scheduler: training
    topology.kubernetes.io/zone: zone-a
  annotations:
    godel.bytedance.com/scheduler-name: training
    nodeshuffler.io/last-move: '{"from":"","reason":"NoSchedulerName","cause":"no owner was set","time":"2026-12-25T15:27:31Z"}'
---
apiVersion: v1
kind: Node
metadata:
  name: gpu-0001
  labels:
    accelerator: gpu
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: gpu-0001
    kubernetes.io/os: linux
    nodeshuffler.io/scheduler: training
    topology.kubernetes.io/zone: zone-a
  annotations:
    godel.bytedance.com/scheduler-name: training
    nodeshuffler.io/last-move: '{"from":"","reason":"NoSchedulerName","cause":"no owner was set","time":"2026-12-25T15:27:31Z"}'
---
apiVersion: v1
kind: Node
metadata:
  name: node-0000
  labels:
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: node-0000
    kubernetes.io/os: linux
    nodeshuffler.io/scheduler: batch
    topology.kubernetes.io/zone: zone-a
  annotations:
    godel.bytedance.com/scheduler-name: batch
    nodeshuffler.io/last-move: '{"from":"","reason":"NoSchedulerName","cause":"no owner was set","time":"2026-12-25T15:27:31Z"}'
---
apiVersion: v1
kind: Node
metadata:
  name: node-0001
  labels:
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: node-0001
    kubernetes.io/os: linux
    nodeshuffler.io/scheduler: batch
    topology.kubernetes.io/zone: zone-a
  annotations:
    godel.bytedance.com/scheduler-name: batch
    nodeshuffler.io/last-move: '{"from":"","reason":"NoSchedulerName","cause":"no owner was set","time":"2026-12-25T15:27:31Z"}'
---
apiVersion: v1
kind: Node
metadata:
  name: node-0002
  labels:
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: node-0002
    kubernetes.io/os: linux
    nodeshuffler.io/scheduler: batch
    topology.kubernetes.io/zone: zone-a
  annotations:
    godel.bytedance.com/scheduler-name: batch
    nodeshuffler.io/last-move: '{"from":"","reason":"NoSchedulerName","cause":"no owner was set","time":"2026-12-25T15:27:31Z"}'
---
apiVersion: v1
kind: Node
metadata:
  name: node-0003
  labels:
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: node-0003
    kubernetes.io/os: linux
    nodeshuffler.io/scheduler: batch
    topology.kubernetes.io/zone: zone-a
  annotations:
    godel.bytedance.com/scheduler-name: batch
    nodeshuffler.io/last-move: '{"from":"","reason":"NoSchedulerName","cause":"no owner was set","time":"2026-12-25T15:27:31Z"}'
---
apiVersion: v1
kind: Node
metadata:
  name: node-0004
  labels:
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: node-0004
    kubernetes.io/os: linux
    nodeshuffler.io/scheduler: batch
    topology.kubernetes.io/zone: zone-a
  annotations:
    godel.bytedance.com/scheduler-name: batch
    nodeshuffler.io/last-move: '{"from":"","reason":"NoSchedulerName","cause":"no owner was set","time":"2026-12-25T15:27:31Z"}'
---
apiVersion: v1
kind: Node
metadata:
  name: node-0005
  labels:
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: node-0005
    kubernetes.io/os: linux
    nodeshuffler.io/scheduler: batch
    topology.kubernetes.io/zone: zone-a
  annotations:
    godel.bytedance.com/scheduler-name: batch
    nodeshuffler.io/last-move: '{"from":"","reason":"NoSchedulerName","cause":"no owner was set","time":"2026-12-25T15:27:31Z"}'
---
apiVersion: v1
kind: Node
metadata:
  name: node-0006
  labels:
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: node-0006
    kubernetes.io/os: linux
    nodeshuffler.io/scheduler: batch
    topology.kubernetes.io/zone: zone-b
  annotations:
    godel.bytedance.com/scheduler-name: batch
    nodeshuffler.io/last-move: '{"from":"","reason":"NoSchedulerName","cause":"no owner was set","time":"2026-12-25T15:27:31Z"}'
---
apiVersion: v1
kind: Node
metadata:
  name: node-0007
  labels:
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: node-0007
    kubernetes.io/os: linux
    nodeshuffler.io/scheduler: batch
    topology.kubernetes.io/zone: zone-b
  annotations:
    godel.bytedance.com/scheduler-name: batch
    nodeshuffler.io/last-move: '{"from":"","reason":"NoSchedulerName","cause":"no owner was set","time":"2026-12-25T15:27:31Z"}'
---
apiVersion: v1
kind: Node
metadata:
  name: node-0008
  labels:
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: node-0008
    kubernetes.io/os: linux
    nodeshuffler.io/scheduler: batch
    topology.kubernetes.io/zone: zone-b
  annotations:
    godel.bytedance.com/scheduler-name: batch
    nodeshuffler.io/last-move: '{"from":"","reason":"NoSchedulerName","cause":"no owner was set","time":"2026-12-25T15:27:31Z"}'
---
apiVersion: v1
kind: Node
metadata:
  name: node-0009
  labels:
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: node-0009
    kubernetes.io/os: linux
    nodeshuffler.io/scheduler: batch
    topology.kubernetes.io/zone: zone-b
  annotations:
    godel.bytedance.com/scheduler-name: batch
    nodeshuffler.io/last-move: '{"from":"","reason":"NoSchedulerName","cause":"no owner was set","time":"2026-12-25T15:27:31Z"}'
---
apiVersion: v1
kind: Node
metadata:
  name: node-0010
  labels:
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: node-0010
    kubernetes.io/os: linux
    nodeshuffler.io/scheduler: batch
    topology.kubernetes.io/zone: zone-b
  annotations:
    godel.bytedance.com/scheduler-name: batch
    nodeshuffler.io/last-move: '{"from":"","reason":"NoSchedulerName","cause":"no owner was set","time":"2026-12-25T15:27:31Z"}'
---
apiVersion: v1
kind: Node
metadata:
  name: node-0011
  labels:
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: node-0011
    kubernetes.io/os: linux
    nodeshuffler.io/scheduler: batch
    topology.kubernetes.io/zone: zone-b
  annotations:
    godel.bytedance.com/scheduler-name: batch
    nodeshuffler.io/last-move: '{"from":"","reason":"NoSchedulerName","cause":"no owner was set","time":"2026-12-25T15:27:31Z"}'
---
apiVersion: v1
kind: Node
metadata:
  name: pinned
  labels:
    accelerator: gpu
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: pinned
    kubernetes.io/os: linux
    nodeshuffler.io/scheduler: batch
    topology.kubernetes.io/zone: zone-a
  annotations:
    godel.bytedance.com/scheduler-name: batch
    nodeshuffler.io/last-move: '{"from":"","reason":"NoSchedulerName","cause":"no owner was set","time":"2026-12-25T15:27:31Z"}'
    nodeshuffler.io/pin: batch
---
apiVersion: node.godel.kubewharf.io/v1alpha1
kind: NMNode
metadata:
  name: gpu-0000
  annotations:
    godel.bytedance.com/scheduler-name: training
---
apiVersion: node.katalyst.kubewharf.io/v1alpha1
kind: CustomNodeResource
metadata:
  name: gpu-0000
  annotations:
    godel.bytedance.com/scheduler-name: training
