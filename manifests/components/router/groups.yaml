# The groups to route, as a JSON list, for an overlay to patch. kustomize reads it, and does not send it to the cluster.
apiVersion: v1
kind: ConfigMap
metadata:
  name: node-shuffler-router-groups
  annotations: {config.kubernetes.io/local-config: "true"}
data:
  groups: '["shards"]'
