{{- $namespace := include "mco.namespace" . }}
{{- $monitoring := .Values.monitoring }}
{{- if and $monitoring.enabled $monitoring.alerts.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: machine-config
  namespace: {{ quote $namespace }}
  labels: {{ include "mco.labels" (list $monitoring.labels $monitoring.alerts.labels) }}
spec:
  {{- /* The rules are in a file of their own, because Prometheus's templates look like Helm's. */}}
  {{- .Files.Get "files/alerts.yaml" | trim | nindent 2 }}
{{- end }}
