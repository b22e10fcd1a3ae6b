{{/* The namespace of the programs. values.yaml says why it is never `default`. */}}
{{- define "mco.namespace" -}}
{{- if .Values.namespace -}}
{{ .Values.namespace }}
{{- else if eq .Release.Namespace "default" -}}
machine-config-system
{{- else -}}
{{ .Release.Namespace }}
{{- end -}}
{{- end -}}

{{- define "mco.image" -}}
{{- if .Values.image.digest -}}
{{ .Values.image.repository }}@{{ .Values.image.digest }}
{{- else -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end -}}
{{- end -}}

{{/* The labels of an object, on one line. Takes a list of maps, of which a later one wins. */}}
{{- define "mco.labels" -}}
{{- $labels := dict "app.kubernetes.io/part-of" "mco-rs" -}}
{{- range . -}}
{{- $labels = mergeOverwrite $labels (. | default dict) -}}
{{- end -}}
{{ toJson $labels }}
{{- end -}}

{{/*
One entry of `args`, on a new line, or nothing if the value is empty. Takes the list of a flag's name and its value.
The kubelet would expand $(NAME) in the value, so each $ is doubled.
*/}}
{{- define "mco.flag" -}}
{{- $name := index . 0 -}}
{{- $value := index . 1 -}}
{{- if $value -}}
{{- printf "--%s=%v" $name $value | replace "$" "$$" | quote | printf "- %s" | nindent 8 -}}
{{- end -}}
{{- end -}}

{{/*
The templates below are parts of a program's pod. Each takes a map with these keys:

  root     the chart's top-level context
  name     the program's name, such as machine-config-operator
  values   the program's section of the values
*/}}

{{- define "mco.podLabels" -}}
{{/* The selector, the PodMonitor and the controller find a program's pods by this label, so podLabels cannot change it. */}}
{{- mustMerge (dict "app.kubernetes.io/name" .name) (.values.podLabels | default dict) | toYaml -}}
{{- end -}}

{{/* The account of the pod, and where it may run. */}}
{{- define "mco.placement" -}}
serviceAccountName: {{ .name }}
{{- with .root.Values.imagePullSecrets }}
imagePullSecrets:
{{- toYaml . | nindent 0 }}
{{- end }}
{{- with .values.priorityClassName }}
priorityClassName: {{ quote . }}
{{- end }}
{{- with .values.nodeSelector }}
nodeSelector:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- with .values.affinity }}
affinity:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end -}}

{{/* The fields that the containers of all three programs have in common. */}}
{{- define "mco.container" -}}
name: {{ .name }}
image: {{ include "mco.image" .root | quote }}
{{- with .root.Values.image.pullPolicy }}
imagePullPolicy: {{ . }}
{{- end }}
ports:
- {name: metrics, containerPort: {{ .values.metricsPort }}}
startupProbe:
  httpGet: {path: /healthz, port: metrics}
  periodSeconds: 2
  failureThreshold: 60
livenessProbe:
  httpGet: {path: /healthz, port: metrics}
  timeoutSeconds: 5
readinessProbe:
  httpGet: {path: /readyz, port: metrics}
  periodSeconds: 5
{{- with .values.resources }}
resources:
  {{- toYaml . | nindent 2 }}
{{- end }}
terminationMessagePolicy: FallbackToLogsOnError
command: [{{ .name }}, start]
{{- end -}}

{{/* The last entries of `args`, each on a new line. */}}
{{- define "mco.lastArgs" -}}
{{- include "mco.flag" (list "log-format" .root.Values.logFormat) -}}
{{- range .values.extraArgs -}}
{{- quote . | printf "- %s" | nindent 8 -}}
{{- end -}}
{{- end -}}

{{/* The last entries of `env`, or nothing. */}}
{{- define "mco.lastEnv" -}}
{{- $variables := .values.extraEnv | default list -}}
{{- with .root.Values.logLevel -}}
{{- $variables = prepend $variables (dict "name" "RUST_LOG" "value" .) -}}
{{- end -}}
{{- with $variables -}}
{{ toYaml . }}
{{- end -}}
{{- end -}}

{{/* The templates below are for the operator and the controller, which elect a leader. They take the same map. */}}

{{- define "mco.deploymentSpec" -}}
# There is no PodDisruptionBudget, because any such budget blocks a drain when no other node has room.
replicas: {{ .values.replicas }}
{{- if not .values.leaderElect }}
# Without a Lease, the old pod must end before the new one starts.
strategy: {type: Recreate}
{{- end }}
selector:
  matchLabels: {app.kubernetes.io/name: {{ .name }}}
{{- end -}}

{{- define "mco.deploymentPodSpec" -}}
{{ include "mco.placement" . }}
tolerations:
{{- with .values.tolerations }}
{{- toYaml . | nindent 0 }}
{{- end }}
# In a new cluster every node may have a startup taint, which nothing lifts until this pod runs.
- {key: mco-rs.dev/unconfigured, operator: Exists}
- {key: startup-taint.cluster-autoscaler.kubernetes.io/mco-rs, operator: Exists}
- {key: readiness.k8s.io/mco-rs, operator: Exists}
{{- range .root.Values.controller.startupTaints }}
- {key: {{ quote . }}, operator: Exists}
{{- end }}
topologySpreadConstraints:
{{- with .values.topologySpreadConstraints }}
{{- toYaml . | nindent 0 }}
{{- else }}
- topologyKey: kubernetes.io/hostname
  maxSkew: 1
  whenUnsatisfiable: DoNotSchedule
  nodeTaintsPolicy: Honor
  matchLabelKeys: [pod-template-hash]
  labelSelector:
    matchLabels: {app.kubernetes.io/name: {{ .name }}}
{{- end }}
# A leader finishes its writes before it releases its Lease, and a write may take 40 seconds.
terminationGracePeriodSeconds: 50
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
{{- end -}}

{{/* The entries of `args` that the two have in common, each on a new line. */}}
{{- define "mco.deploymentArgs" -}}
{{- $namespace := include "mco.namespace" .root -}}
{{- if ne $namespace "machine-config-system" -}}
{{- include "mco.flag" (list "namespace" $namespace) -}}
{{- end -}}
{{- if not .values.leaderElect -}}
{{- include "mco.flag" (list "leader-elect" "false") -}}
{{- end -}}
{{- include "mco.flag" (list "settle" .root.Values.settle) -}}
{{- end -}}

{{- define "mco.restrictedContainer" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end -}}
