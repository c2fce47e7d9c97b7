# For trying things out. This kind belongs to Katalyst: do not apply this file over Katalyst's own CRD.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: customnoderesources.node.katalyst.kubewharf.io
spec:
  group: node.katalyst.kubewharf.io
  scope: Cluster
  names:
    kind: CustomNodeResource
    listKind: CustomNodeResourceList
    plural: customnoderesources
    singular: customnoderesource
    shortNames: [kcnr]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Scheduler
          type: string
          jsonPath: .metadata.annotations.godel\.bytedance\.com/scheduler-name
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          description: >-
            Extra facts about the machine of the same name. The shuffler keeps its owner annotation
            equal to the machine's, and reads only its metadata.
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              description: The machine's properties and taints. Every field is kept as written.
              x-kubernetes-preserve-unknown-fields: true
            status:
              type: object
              description: The machine's resources, topology and conditions. Every field is kept as written.
              x-kubernetes-preserve-unknown-fields: true
