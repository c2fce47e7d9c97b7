# What a scheduler built on shuffler.participant needs. See docs/participant.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [admission-policy.yaml, rbac.yaml]
configurations: [name-references.yaml]
