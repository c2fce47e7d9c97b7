apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: node-shuffler
  namespace: node-shuffler
  labels: {app.kubernetes.io/name: node-shuffler}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchExpressions:
      - {key: app.kubernetes.io/name, operator: In, values: [node-shuffler, node-shuffler-router]}
  endpoints:
    - {port: metrics, interval: 30s}
