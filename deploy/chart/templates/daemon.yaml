{{- $namespace := include "mco.namespace" . }}
{{- $values := .Values.daemon }}
{{- $program := dict "root" . "name" "machine-config-daemon" "values" $values }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: machine-config-daemon
  namespace: {{ quote $namespace }}
  labels: {app.kubernetes.io/part-of: mco-rs}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: machine-config-daemon}
  updateStrategy:
    # Pods on nodes that are down count against this limit. A third, rounded up, lets an upgrade go on past one dead
    # node even in a cluster of three. A daemon serves no traffic, and may be restarted at any moment.
    rollingUpdate: {maxUnavailable: {{ toJson $values.maxUnavailable }}}
  template:
    metadata:
      labels:
        {{- include "mco.podLabels" $program | nindent 8 }}
      {{- with $values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "mco.placement" $program | nindent 6 }}
      {{- with $values.tolerations }}
      tolerations:
      {{- toYaml . | nindent 6 }}
      {{- end }}
      # The daemon uses the host's network, because the pod network may itself depend on a MachineConfig, and
      # because the host's programs that the daemon runs need the host's resolver.
      hostNetwork: true
      # The host's systemctl refuses to talk to a systemd whose process it cannot see, and rpm-ostree and bootc run it.
      hostPID: true
      containers:
      - {{ include "mco.container" $program | indent 8 | trim }}
        args:
        - --metrics-listen-address=:{{ $values.metricsPort }}
        - --root=/host
        {{- include "mco.flag" (list "undo-after" $values.undoAfter) }}
        {{- if $values.repairDrift }}
        - --repair-drift
        {{- end }}
        {{- include "mco.lastArgs" $program }}
        env:
        - name: NODE_NAME
          valueFrom:
            fieldRef: {fieldPath: spec.nodeName}
        {{- with include "mco.lastEnv" $program }}
        {{- nindent 8 . }}
        {{- end }}
        securityContext:
          privileged: true
          runAsUser: 0
          runAsGroup: 0
          readOnlyRootFilesystem: true
        volumeMounts:
        - {name: host, mountPath: /host, mountPropagation: HostToContainer}
        {{- with $values.extraVolumeMounts }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      volumes:
      - name: host
        hostPath: {path: /, type: Directory}
      {{- with $values.extraVolumes }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
