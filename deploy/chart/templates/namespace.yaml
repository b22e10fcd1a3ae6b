{{- $namespace := include "mco.namespace" . }}
{{- /* Helm needs the release's own namespace before it installs anything, so the chart cannot create that one. */}}
{{- if and .Values.createNamespace (ne $namespace .Release.Namespace) }}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ quote $namespace }}
  labels:
    app.kubernetes.io/part-of: mco-rs
    # Only the daemon needs this level. The pods of the operator and the controller meet the level `restricted`.
    pod-security.kubernetes.io/enforce: privileged
  annotations:
    # The namespace holds the Secrets and ConfigMaps of NodeConfigs, and the backups of the pools' records.
    helm.sh/resource-policy: keep
{{- end }}
