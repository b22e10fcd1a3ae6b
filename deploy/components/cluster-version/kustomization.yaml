# This component lets the operator apply and upgrade a release. It makes the operator a cluster administrator.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [rights.yaml]
patches:
- target: {kind: Deployment, name: machine-config-operator}
  patch: |-
    - {op: add, path: /spec/template/spec/containers/0/args/-, value: --manage-cluster-version}
