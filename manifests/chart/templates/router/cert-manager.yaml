{{- $router := include "node-shuffler.router" . | fromJson }}
{{- if and $router.enabled $router.certManager.enabled }}
{{- $shared := include "node-shuffler.router.metadata" . | fromYaml }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "node-shuffler.router.metadata" . | nindent 2 }}
spec:
  # Not the name of the router's own Secret, so that a release can change from one to the other.
  secretName: node-shuffler-router-issued
  dnsNames: [{{ include "node-shuffler.router.host" . | quote }}]
  issuerRef: {{ $router.certManager.issuerRef | default (dict "kind" "Issuer" "name" "node-shuffler-router") | toJson }}
{{- if not $router.certManager.issuerRef }}
---
# A CA that outlasts the certificate, so that a renewal does not change what the API server trusts.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "node-shuffler.router.metadata" . | nindent 2 }}
spec:
  ca: {secretName: node-shuffler-router-ca}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{ merge (dict "name" "node-shuffler-router-ca") $shared | toJson }}
spec:
  isCA: true
  commonName: node-shuffler-router-ca
  duration: 87600h
  privateKey: {rotationPolicy: Never}
  secretName: node-shuffler-router-ca
  issuerRef: {kind: Issuer, name: node-shuffler-router-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {{ merge (dict "name" "node-shuffler-router-self-signed") $shared | toJson }}
spec:
  selfSigned: {}
{{- end }}
{{- end }}
