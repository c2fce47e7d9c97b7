{{- $installed := lookup "rbac.authorization.k8s.io/v1" "ClusterRoleBinding" "" "node-shuffler" }}
{{- $release := include "node-shuffler.releaseOf" $installed }}
{{- if and $release (ne $release (printf "%s/%s" .Release.Namespace .Release.Name)) }}
{{- fail (printf "the release %s already runs the node shuffler, and two would fight over every node: upgrade that release, or uninstall it first" $release) }}
{{- end }}
