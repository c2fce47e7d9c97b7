apiVersion: nodeshuffler.io/v1alpha1
kind: ShufflerConfiguration
plugins:
  - name: RackAware
    args:
      label: example.com/rack
      reserved: {r1: training}
