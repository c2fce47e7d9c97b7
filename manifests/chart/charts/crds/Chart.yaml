# Helm installs crds/ before it reads any template, and never deletes a CRD. Only a subchart can make that optional.
# `make manifests` copies the files. Their folder's name is for Helm 4, whose error on a conflict shows nothing else of ours.
apiVersion: v2
name: crds
description: The Scheduler and NodePartition CRDs.
version: 0.1.0
