{{- /*
Helm deletes what leaves the manifest, and chart 0.1.0 did not mark its Namespace to be kept. So every Namespace that
this chart has made for this release stays in the manifest, whatever the values say. Any other that exists is left
alone. Those of a parent chart or a sibling belong to the same release, so ours is known by its label or its name.
*/}}
{{- $toCreate := .Values.namespace | default "node-shuffler" | toString }}
{{- $existing := list }}
{{- $ours := list }}
{{- range (lookup "v1" "Namespace" "" "").items }}
{{- $existing = append $existing .metadata.name }}
{{- $owned := eq (include "node-shuffler.releaseOf" .) (printf "%s/%s" $.Release.Namespace $.Release.Name) }}
{{- $labelled := eq (dig "metadata" "labels" "app.kubernetes.io/name" "" .) "node-shuffler" }}
{{- if and $owned (or $labelled (and $.Values.createNamespace (eq .metadata.name $toCreate))) }}
{{- $ours = append $ours .metadata.name }}
{{- end }}
{{- end }}

{{- /* One that only `helm -n` names is the user's. So is one that `--create-namespace` is about to make. */}}
{{- $wanted := include "node-shuffler.namespace" . }}
{{- $named := eq $wanted $toCreate }}
{{- $theirs := and $existing (has $wanted (append $existing .Release.Namespace)) }}
{{- if and .Values.createNamespace $named (not $theirs) }}
{{- $ours = append $ours $wanted }}
{{- end }}

{{- /*
With `--create-namespace`, installing chart 0.1.0 can fail over its own Namespace. That is then in the stored manifest
though the release does not own it, and only its live annotation saves it. The Role is the trace of that chart.
*/}}
{{- if and .Release.IsUpgrade (eq $wanted .Release.Namespace) (not (has $wanted $ours)) }}
{{- $first := lookup "v1" "Secret" $wanted (printf "sh.helm.release.v1.%s.v1" .Release.Name) }}
{{- if and
  (eq (dig "metadata" "labels" "status" "" $first) "failed")
  (lookup "rbac.authorization.k8s.io/v1" "Role" "default" "node-shuffler-events")
  (ne (dig "metadata" "annotations" "helm.sh/resource-policy" "" (lookup "v1" "Namespace" "" $wanted)) "keep") }}
{{- fail (printf "an upgrade from a failed installation of chart 0.1.0 could delete its namespace; first run: kubectl annotate namespace %s helm.sh/resource-policy=keep" $wanted) }}
{{- end }}
{{- end }}

{{- range $ours }}
---
apiVersion: v1
kind: Namespace
metadata:
  name: {{ quote . }}
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
  labels:
    {{- include "labels" $ | nindent 4 }}
    # For `kubectl delete --selector`, which heeds no annotation.
    nodeshuffler.io/keep: "true"
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
{{- end }}
