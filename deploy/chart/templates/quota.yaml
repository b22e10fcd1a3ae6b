{{- $namespace := include "mco.namespace" . }}
# Some clusters, such as GKE's, admit a pod with a system priority class only to a namespace that has a quota for
# that class. This quota is there to admit the pods, and its limit is far above the size of any cluster.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: machine-config-critical-pods
  namespace: {{ quote $namespace }}
  labels: {app.kubernetes.io/part-of: mco-rs}
spec:
  hard: {pods: 1M}
  scopeSelector:
    matchExpressions:
    - {scopeName: PriorityClass, operator: In, values: [system-node-critical, system-cluster-critical]}
