# Optional. Needs the Prometheus Operator's CRDs.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [service-monitor.yaml, alerts.yaml]
