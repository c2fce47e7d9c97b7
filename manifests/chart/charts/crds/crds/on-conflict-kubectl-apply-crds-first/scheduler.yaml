# A superset of Gödel's CRD of the same name: every object valid there is valid here.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: schedulers.scheduling.godel.kubewharf.io
  annotations:
    # Pruning it, as when the last group leaves the chart, would delete every object of this kind.
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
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
        - {name: Weight, type: integer, jsonPath: .spec.weight}
        - {name: Lease, type: string, jsonPath: .spec.lease.name}
        - {name: Group, type: string, jsonPath: .spec.group}
        # A column cannot look into a Lease, so `shuffler status` is what shows every heartbeat.
        - {name: Status updated, type: date, jsonPath: .status.lastUpdateTime, priority: 1}
        - {name: Host, type: string, jsonPath: .status.currentHost, priority: 1}
        - {name: Pending, type: integer, jsonPath: .status.metricsStatus.pendingPods, priority: 1}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          description: >-
            A scheduler that asks for a partition of the nodes. Each node in it carries this object's name
            in the annotation godel.bytedance.com/scheduler-name.
          x-kubernetes-validations:
            - rule: "!self.?spec.?labelNodes.orValue(false) || size(self.metadata.name) <= 63"
              message: with labelNodes the name is a label value, and so may have at most 63 characters
            - rule: >-
                !has(self.spec) || !has(self.spec.adopts) ||
                !((has(self.spec.schedulerName) ? self.spec.schedulerName : self.metadata.name) in self.spec.adopts)
              fieldPath: .spec.adopts
              message: adopts is for the names of retired members, so leave out this Scheduler's own scheduler name
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              description: How the shuffler treats this scheduler. Every field is optional.
              x-kubernetes-validations:
                - rule: self.?handoff.orValue('') != 'Drain' || self.?labelNodes.orValue(false)
                  message: handoff Drain needs labelNodes
                - rule: "!has(self.adopts) || size(self.adopts) == 0 || has(self.group)"
                  fieldPath: .adopts
                  message: adopts needs group, since only a member of a group can serve a retired member's pods
              properties:
                weight:
                  type: integer
                  description: Its share of the nodes, against the other weights. Unset means 1, and 0 drains it.
                  minimum: 0
                  maximum: 10000
                nodeSelector:
                  type: object
                  description: >-
                    A node that matches some Scheduler's selector goes only to those that match it. All other
                    nodes go to the Schedulers without a selector. An empty selector matches every node.
                  x-kubernetes-map-type: atomic
                  properties:
                    matchLabels:
                      type: object
                      description: Labels that a node must have.
                      maxProperties: 64
                      additionalProperties:
                        type: string
                        maxLength: 63
                        pattern: '^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$'
                      x-kubernetes-validations:
                        - rule: >-
                            self.all(key, key.indexOf('/') <= 253 && key.matches(
                            '^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                          message: each key must be a label key
                    matchExpressions:
                      type: array
                      description: Requirements that a node must meet, all of them.
                      maxItems: 64
                      items:
                        type: object
                        required: [key, operator]
                        properties:
                          key:
                            type: string
                            description: A label key.
                            maxLength: 317
                            pattern: '^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'
                            x-kubernetes-validations:
                              - rule: self.indexOf('/') <= 253
                                message: the prefix of a label key has at most 253 characters
                          operator:
                            type: string
                            description: How the label is compared with the values.
                            enum: [In, NotIn, Exists, DoesNotExist]
                          values:
                            type: array
                            description: Needed for In and NotIn, and not allowed otherwise.
                            items:
                              type: string
                              maxLength: 63
                              pattern: '^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$'
                        x-kubernetes-validations:
                          - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                            message: In and NotIn need values, and Exists and DoesNotExist take none
                labelNodes:
                  type: boolean
                  description: >-
                    Also put the label nodeshuffler.io/scheduler on its nodes, for a scheduler that selects by
                    label, as a confined kube-scheduler does.
                schedulerName:
                  type: string
                  description: The spec.schedulerName of its pods, which a drain waits for. Unset means its name.
                  minLength: 1
                  maxLength: 253
                handoff:
                  type: string
                  description: >-
                    How it gives up a node. Immediate is one write. Drain takes the label off and waits for its
                    unbound pods. Acknowledge waits for its answer, and also offers it each node that it is to
                    gain. Unset means Drain with labelNodes, and Immediate without.
                  enum: [Immediate, Drain, Acknowledge]
                group:
                  type: string
                  description: >-
                    The group that it is a member of. A member may use all of its group's nodes, and prefers
                    its own. Unset means that it keeps to its own.
                  maxLength: 63
                  x-kubernetes-validations:
                    - rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                      message: >-
                        a group is named like a Scheduler: lower-case letters, digits, '-' and '.',
                        with a letter or a digit at each end and on both sides of each '.'
                adopts:
                  type: array
                  description: >-
                    Other scheduler names whose pods this scheduler serves as well: those of retired members, and
                    for a group's first member the names that no member has yet. Drains and reports count those
                    pods as its own. Needs group.
                  maxItems: 256
                  x-kubernetes-list-type: set
                  items:
                    type: string
                    minLength: 1
                    maxLength: 253
                    x-kubernetes-validations:
                      - rule: self != 'default-scheduler'
                        message: default-scheduler cannot be adopted, since the cluster's own scheduler serves that name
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
