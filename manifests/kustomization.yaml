# Overlays refer to base/, since kustomize does not let them include a folder that they are inside of.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [base]
