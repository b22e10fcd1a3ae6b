{{/*
The CRDs are templates, because Helm never upgrades those in a chart's folder `crds`. Deleting one would delete every
config, so each has the annotation that makes `helm uninstall` keep it.
*/}}
{{- if .Values.crds.install }}
{{- range $text := .Files.Get "files/crds.yaml" | splitList "\n---\n" }}
{{- $crd := fromYaml $text }}
{{- $name := $crd.metadata.name }}

{{- $installed := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" $name }}
{{- if dig "metadata" "annotations" "api-approved.openshift.io" "" $installed }}
{{- fail (printf "the CRD %s is OpenShift's own, and the chart would overwrite it; set crds.install to false, and apply only the CRDs of the group mco-rs.dev" $name) }}
{{- end }}

{{- $_ := set $crd.metadata "labels" (include "mco.labels" list | fromJson) }}
{{- $_ := set $crd.metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
