# Gödel's dispatcher sends pods to every Scheduler object, so one that does not beat must not count as alive.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../base]
patches:
  - target: {kind: Deployment, name: node-shuffler}
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --require-heartbeat
