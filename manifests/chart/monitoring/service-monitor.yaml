apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: node-shuffler
  namespace: node-shuffler
  labels: {app.kubernetes.io/name: node-shuffler}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {app.kubernetes.io/name: node-shuffler}
  endpoints:
    - {port: metrics, interval: 30s}
