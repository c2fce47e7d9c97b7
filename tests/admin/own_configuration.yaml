apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
parallelism: 8
percentageOfNodesToScore: 60
leaderElection:
  leaderElect: false
  resourceName: kube-scheduler
  leaseDuration: 20s
clientConnection:
  kubeconfig: /etc/kubernetes/scheduler.conf
  qps: 120
extenders:
  - urlPrefix: http://quota.example.svc:8888/scheduler
    filterVerb: filter
    nodeCacheCapable: true
profiles:
  - schedulerName: default-scheduler
    plugins:
      filter:
        disabled:
          - name: TaintToleration
    pluginConfig:
      - name: NodeResourcesFit
        args:
          scoringStrategy:
            type: MostAllocated
      - name: NodeAffinity
        args:
          addedAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              nodeSelectorTerms:
                - matchExpressions:
                    - {key: pool, operator: In, values: [batch]}
                - matchFields:
                    - {key: metadata.name, operator: In, values: [spare]}
