{{- $namespace := include "mco.namespace" . }}
{{- $monitoring := .Values.monitoring }}
{{- if and $monitoring.enabled $monitoring.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: machine-config
  namespace: {{ quote $namespace }}
  labels: {{ include "mco.labels" (list $monitoring.labels $monitoring.podMonitor.labels) }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchExpressions:
    - key: app.kubernetes.io/name
      operator: In
      values: [machine-config-operator, machine-config-controller, machine-config-daemon]
  podMetricsEndpoints:
  - port: metrics
    # A daemon's metrics are about its own node, so they get that node's name as the label `node`.
    # The controller sets that label itself, and it must not be overwritten.
    relabelings:
    - sourceLabels: [__meta_kubernetes_pod_container_name, __meta_kubernetes_pod_node_name]
      regex: machine-config-daemon;(.+)
      targetLabel: node
{{- end }}
