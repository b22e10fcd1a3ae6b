apiVersion: v2
name: mco-rs
description: Declarative, safe host configuration for Kubernetes nodes
type: application
# Both versions are that of the programs, because the CRDs and the rights in this chart belong to it.
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.32.0-0"
annotations:
  licenses: Apache-2.0
