# The chart's router.groups and router.firstMembers as JSON, for an overlay to patch.
# kustomize reads it, and does not send it to the cluster.
apiVersion: v1
kind: ConfigMap
metadata:
  name: node-shuffler-router-groups
  annotations: {config.kubernetes.io/local-config: "true"}
data:
  groups: '["shards"]'
  firstMembers: '{}'
