{{- $namespace := include "mco.namespace" . }}
{{- $values := .Values.controller }}
{{- $program := dict "root" . "name" "machine-config-controller" "values" $values }}
{{- $volumes := $values.extraVolumes | default list }}
{{- $mounts := $values.extraVolumeMounts | default list }}
{{- if $values.templates }}
{{- $volumes = append $volumes (include "mco.templatesVolume" $values.templates | fromYaml) }}
{{- $mounts = append $mounts (dict "name" "templates" "mountPath" "/etc/mco-rs/templates" "readOnly" true) }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: machine-config-controller
  namespace: {{ quote $namespace }}
  labels: {app.kubernetes.io/part-of: mco-rs}
spec:
  {{- include "mco.deploymentSpec" $program | nindent 2 }}
  template:
    metadata:
      labels:
        {{- include "mco.podLabels" $program | nindent 8 }}
      {{- with $values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "mco.deploymentPodSpec" $program | nindent 6 }}
      containers:
      - {{ include "mco.container" $program | indent 8 | trim }}
        args:
        - --metrics-listen-address=:{{ $values.metricsPort }}
        {{- include "mco.deploymentArgs" $program }}
        {{- include "mco.flag" (list "max-unavailable" $values.maxUnavailable) }}
        {{- range $values.startupTaints }}
        {{- include "mco.flag" (list "startup-taint" .) }}
        {{- end }}
        {{- if not $values.updateTaint }}
        - --update-taint=false
        {{- end }}
        {{- include "mco.flag" (list "kubelet-config-dir" $values.kubeletConfigDir) }}
        {{- if $values.templates }}
        - --templates=/etc/mco-rs/templates
        {{- end }}
        {{- include "mco.lastArgs" $program }}
        {{- with include "mco.lastEnv" $program }}
        env:
        {{- nindent 8 . }}
        {{- end }}
        {{- include "mco.restrictedContainer" $program | nindent 8 }}
        {{- with $mounts }}
        volumeMounts:
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with $volumes }}
      volumes:
      {{- toYaml . | nindent 6 }}
      {{- end }}
