# Written by `make manifests`. Edit manifests/chart instead.
---
# Source: node-shuffler/templates/router/cert-manager.yaml
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: node-shuffler-router
  labels: {app.kubernetes.io/name: node-shuffler-router}
  namespace: "node-shuffler"
spec:
  # Not the name of the router's own Secret, so that a release can change from one to the other.
  secretName: node-shuffler-router-issued
  dnsNames: ["node-shuffler-router.node-shuffler.svc"]
  issuerRef: {"kind":"Issuer","name":"node-shuffler-router"}
---
# Source: node-shuffler/templates/router/cert-manager.yaml
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {"labels":{"app.kubernetes.io/name":"node-shuffler-router"},"name":"node-shuffler-router-ca","namespace":"node-shuffler"}
spec:
  isCA: true
  commonName: node-shuffler-router-ca
  duration: 87600h
  privateKey: {rotationPolicy: Never}
  secretName: node-shuffler-router-ca
  issuerRef: {kind: Issuer, name: node-shuffler-router-self-signed}
---
# Source: node-shuffler/templates/router/cert-manager.yaml
# A CA that outlasts the certificate, so that a renewal does not change what the API server trusts.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: node-shuffler-router
  labels: {app.kubernetes.io/name: node-shuffler-router}
  namespace: "node-shuffler"
spec:
  ca: {secretName: node-shuffler-router-ca}
---
# Source: node-shuffler/templates/router/cert-manager.yaml
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {"labels":{"app.kubernetes.io/name":"node-shuffler-router"},"name":"node-shuffler-router-self-signed","namespace":"node-shuffler"}
spec:
  selfSigned: {}
