{{/*
The templates of the base configs. The ConfigMap's name changes with its contents. That replaces the controller's pods,
which read it only when they start, and no old pod can restart on new templates that its volume lays out in the old way.
*/}}
{{- define "mco.templatesName" -}}
machine-config-templates-{{ toJson . | sha256sum | trunc 10 }}
{{- end -}}

{{/* A key cannot hold a slash, so the keys are numbers, and the volume gives each its path. */}}
{{- define "mco.templatesVolume" -}}
name: templates
configMap:
  name: {{ include "mco.templatesName" . }}
  items:
  {{- range $number, $template := . }}
  - key: template-{{ $number }}
    path: {{ toJson $template.path }}
    mode: {{ if $template.executable }}0755{{ else }}0644{{ end }}
  {{- end }}
{{- end -}}

{{- with .Values.controller.templates }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "mco.templatesName" . }}
  namespace: {{ include "mco.namespace" $ | quote }}
  labels: {app.kubernetes.io/part-of: mco-rs}
# YAML would change some characters of a text, and base64 keeps every byte.
binaryData:
  {{- range $number, $template := . }}
  template-{{ $number }}: {{ b64enc $template.text | quote }}
  {{- end }}
{{- end }}
