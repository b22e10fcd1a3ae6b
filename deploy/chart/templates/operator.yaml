{{- $namespace := include "mco.namespace" . }}
{{- $values := .Values.operator }}
{{- $program := dict "root" . "name" "machine-config-operator" "values" $values }}
{{- $volumes := $values.extraVolumes | default list }}
{{- $mounts := $values.extraVolumeMounts | default list }}
{{- $releases := .Values.clusterVersion }}
{{- if and $releases.enabled $releases.payloadCache }}
{{- $volumes = append $volumes (mustMerge (dict "name" "payload-cache") $releases.payloadCache) }}
{{- $mounts = append $mounts (dict "name" "payload-cache" "mountPath" "/var/cache/releases") }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: machine-config-operator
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
        {{- if and $releases.enabled $releases.payloadCache }}
        # This lets the operator write to a new persistent volume.
        fsGroup: 65532
        {{- end }}
      containers:
      - {{ include "mco.container" $program | indent 8 | trim }}
        args:
        - --metrics-listen-address=:{{ $values.metricsPort }}
        - --operator-image=$(OPERATOR_IMAGE)
        {{- include "mco.deploymentArgs" $program }}
        {{- include "mco.flag" (list "payload-version" $values.payloadVersion) }}
        {{- if $releases.enabled }}
        - --manage-cluster-version
        {{- include "mco.flag" (list "release-image" $releases.releaseImage) }}
        {{- include "mco.flag" (list "pull-timeout" $releases.pullTimeout) }}
        {{- if $releases.payloadCache }}
        - --payload-cache=/var/cache/releases
        {{- end }}
        {{- end }}
        {{- include "mco.lastArgs" $program }}
        env:
        - {name: OPERATOR_IMAGE, value: {{ include "mco.image" . | quote }}}
        {{- with include "mco.lastEnv" $program }}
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
