# To install mco-rs, run: kubectl apply --server-side -k deploy
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- ../crds
- namespace.yaml
- quota.yaml
- operator.yaml
- controller.yaml
- daemon.yaml
- policies.yaml
configurations: [image-fields.yaml]
# The manifests above are generated from the chart. The CRDs are not, so they get its label and its annotation here.
patches:
- target: {kind: CustomResourceDefinition}
  patch: |-
    - {op: add, path: /metadata/labels, value: {app.kubernetes.io/part-of: mco-rs}}
    - {op: add, path: /metadata/annotations/helm.sh~1resource-policy, value: keep}
