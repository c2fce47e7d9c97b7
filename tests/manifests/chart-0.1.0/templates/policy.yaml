apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "metadata" . | nindent 2 }}
data:
  policy.yaml: |
    apiVersion: nodeshuffler.io/v1alpha1
    kind: ShufflerConfiguration
    {{- with omit (.Values.policy | default dict) "apiVersion" "kind" }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
