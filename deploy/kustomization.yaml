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
labels:
- pairs: {app.kubernetes.io/part-of: mco-rs}
images:
- name: localhost/mco-rs
  newTag: 0.1.0
