# For trying things out. This kind belongs to Gödel: do not apply this file over Gödel's own CRD.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nmnodes.node.godel.kubewharf.io
spec:
  group: node.godel.kubewharf.io
  scope: Cluster
  names:
    kind: NMNode
    listKind: NMNodeList
    plural: nmnodes
    singular: nmnode
  versions:
    - name: v1alpha1
      served: true
      storage: true
      # No status subresource: agents write the status with the rest of the object.
      additionalPrinterColumns:
        - name: Scheduler
          type: string
          jsonPath: .metadata.annotations.godel\.bytedance\.com/scheduler-name
        - {name: Status, type: string, jsonPath: .status.nodeStatus}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          description: >-
            A machine as seen by an agent other than the kubelet. An NMNode and a Node of one name
            are one machine, with one owner.
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              description: What an operator has decided about the machine.
              properties:
                taints:
                  type: array
                  description: Keep away pods that do not tolerate them, as on a Node.
                  items:
                    type: object
                    required: [key, effect]
                    properties:
                      key: {type: string, description: What a toleration must name.}
                      value: {type: string, description: What an Equal toleration must match.}
                      effect: {type: string, description: "What happens to other pods, such as NoSchedule."}
                      timeAdded: {type: string, format: date-time, description: Since when it applies.}
            status:
              type: object
              description: What the agent last reported.
              properties:
                resourceCapacity:
                  type: object
                  description: All that the machine has, by resource name.
                  additionalProperties: &quantity
                    x-kubernetes-int-or-string: true
                    pattern: '^[-+]?(\d+\.?\d*|\.\d+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?(\d+\.?\d*|\.\d+))?$'
                resourceAllocatable:
                  type: object
                  description: The part of the capacity that pods may use.
                  additionalProperties: *quantity
                nodeStatus:
                  type: string
                  description: The agent's own word for the machine's state.
                nodeCondition:
                  type: array
                  description: Health checks, shaped like a Node's conditions.
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string, description: "What was checked, such as Ready."}
                      status: {type: string, description: "True, False or Unknown."}
                      reason: {type: string, description: "Why, in one word for programs."}
                      message: {type: string, description: "Why, for people."}
                      lastHeartbeatTime: {type: string, format: date-time, description: When it was checked.}
                      lastTransitionTime: {type: string, format: date-time, description: When it changed.}
                machineStatus:
                  type: object
                  description: How busy the machine is.
                  properties:
                    loadAvgLastM:
                      <<: *quantity
                      description: The one-minute load average.
