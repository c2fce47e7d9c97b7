# A superset of Gödel's CRD of the same name: every object valid there is valid here.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: schedulers.scheduling.godel.kubewharf.io
spec:
  group: scheduling.godel.kubewharf.io
  scope: Cluster
  names:
    kind: Scheduler
    listKind: SchedulerList
    plural: schedulers
    singular: scheduler
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Heartbeat, type: date, jsonPath: .status.lastUpdateTime}
        - {name: Lease, type: string, jsonPath: .spec.lease.name}
        - {name: Host, type: string, jsonPath: .status.currentHost, priority: 1}
        - {name: Pending, type: integer, jsonPath: .status.metricsStatus.pendingPods, priority: 1}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          description: >-
            A scheduler that asks for a partition of the nodes. Each node in it carries this object's name
            in the annotation godel.bytedance.com/scheduler-name.
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              description: How the shuffler treats this scheduler. Every field is optional.
              properties:
                lease:
                  type: object
                  description: >-
                    A Lease whose renewTime is the heartbeat, in place of status.lastUpdateTime.
                    A scheduler's leader-election Lease will do.
                  required: [namespace, name]
                  properties:
                    namespace:
                      type: string
                      description: The Lease's namespace.
                      maxLength: 63
                      pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$'
                    name:
                      type: string
                      description: The Lease's name.
                      maxLength: 253
                      pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$'
            status:
              type: object
              description: What the scheduler says about itself. The shuffler never writes it.
              properties:
                lastUpdateTime:
                  type: string
                  format: date-time
                  description: >-
                    The heartbeat, unless spec.lease is set. Each change of value is one beat,
                    so the scheduler's clock need not be right.
                phase:
                  type: string
                  description: The scheduler's own word for its state. The shuffler ignores it.
                currentHost:
                  type: string
                  description: Where the leading replica runs.
                schedulerNodePartitionName:
                  type: string
                  description: The scheduler's own name for its partition.
                metricsStatus:
                  type: object
                  description: Figures about the scheduler's load.
                  properties:
                    pendingPods:
                      type: integer
                      description: How many pods wait to be scheduled.
