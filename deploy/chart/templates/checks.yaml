{{/*
This file makes no object. It stops an installation that would do harm, before anything is written.
`lookup` finds nothing under `helm template`, so the checks of the cluster pass there.
*/}}

{{- range $program := list "operator" "controller" }}
{{- $values := get $.Values $program }}
{{- if and (not $values.leaderElect) (gt (int $values.replicas) 1) }}
{{- fail (printf "%s.leaderElect is false, so each replica would act as the leader; set %s.replicas to 1" $program $program) }}
{{- end }}
{{- end }}

{{- $upstream := lookup "apps/v1" "Deployment" "openshift-machine-config-operator" "machine-config-operator" }}
{{- if dig "spec" "replicas" 0 $upstream }}
{{- fail "OpenShift's machine-config-operator runs in this cluster, and the two would fight over the nodes; use another cluster" }}
{{- end }}

{{- $namespace := include "mco.namespace" . }}
{{- if eq $namespace "default" }}
{{- fail "namespace cannot be default, because the controller may read every Secret of its namespace; give it one of its own" }}
{{- end }}

{{/* Each namespace has its own Lease, so two controllers would each spend the whole budget of a pool. */}}
{{- $binding := lookup "rbac.authorization.k8s.io/v1" "ClusterRoleBinding" "" "machine-config-controller" }}
{{- range $subject := dig "subjects" list $binding }}
{{- if and (eq $subject.name "machine-config-controller") (ne (toString $subject.namespace) $namespace) }}
{{- fail (printf "mco-rs is installed in the namespace %s, and cannot move to %s; add --set namespace=%s, or uninstall it first" $subject.namespace $namespace $subject.namespace) }}
{{- end }}
{{- end }}
