# Every key of a webhook. The file is only loaded: nothing calls the URL.
apiVersion: nodeshuffler.io/v1alpha1
kind: ShufflerConfiguration
tolerance: 3
webhooks:
  - name: compliance
    urlPrefix: https://webhook.invalid
    filterPath: /filter
    scorePath: /score
    selectPath: /select
    httpTimeout: 2s
    payloadVersions: [v1alpha1]
    tlsConfig: {insecure: false, serverName: webhook.invalid, caData: "", certData: "", keyData: ""}
    failurePolicy: Ignore
    weight: 3
    cacheTTL: 1m
