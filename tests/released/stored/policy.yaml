apiVersion: nodeshuffler.io/v1alpha1
kind: ShufflerConfiguration
spreadBy: [topology.kubernetes.io/zone]
tolerance: 2%
schedulers:
  batch: {weight: 2}
plugins:
  - name: tests.released.plugin:Prefer
    weight: 2
    timeout: 5s
    args: {scheduler: services}
