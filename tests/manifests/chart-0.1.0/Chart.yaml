apiVersion: v2
name: node-shuffler
description: Gives each of several Kubernetes schedulers a fair partition of the nodes. Apply crds/ first.
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
