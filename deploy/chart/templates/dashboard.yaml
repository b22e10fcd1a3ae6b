{{- $namespace := include "mco.namespace" . }}
{{- $monitoring := .Values.monitoring }}
{{- if and $monitoring.enabled $monitoring.dashboard.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: machine-config-dashboard
  namespace: {{ quote $namespace }}
  labels: {{ include "mco.labels" (list $monitoring.labels $monitoring.dashboard.labels) }}
data:
  mco-rs.json: |
    {{- .Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
