{{- $namespace := include "mco.namespace" . }}
{{- if .Values.clusterVersion.enabled }}
# The operator needs every right, because a release may hold any object, including roles and their bindings.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: machine-config-cluster-version
  labels: {app.kubernetes.io/part-of: mco-rs}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects:
- {kind: ServiceAccount, name: machine-config-operator, namespace: {{ quote $namespace }}}
{{- end }}
