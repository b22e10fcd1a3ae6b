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

{{- range $program := list "operator" "controller" "daemon" }}
{{- range $variable := (get $.Values $program).extraEnv }}
{{- if and $.Values.logLevel (eq (toString $variable.name) "RUST_LOG") }}
{{- fail (printf "logLevel and %s.extraEnv both set RUST_LOG; leave out one of them" $program) }}
{{- end }}
{{- end }}
{{- end }}

{{- range $number, $template := .Values.controller.templates }}
{{- range $other := slice $.Values.controller.templates 0 $number }}
{{- $path := printf "%s/" $template.path }}
{{- $otherPath := printf "%s/" $other.path }}
{{- if or (hasPrefix $path $otherPath) (hasPrefix $otherPath $path) }}
{{- fail (printf "controller.templates has both %s and %s, which cannot be two files; leave out one of them" $other.path $template.path) }}
{{- end }}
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

{{/* The remaining checks compare the values with the flags that the programs have at present. */}}
{{- $presentFlags := dict }}
{{- range $program := list "operator" "controller" }}
{{- $deployment := lookup "apps/v1" "Deployment" $namespace (printf "machine-config-%s" $program) }}
{{- range $container := dig "spec" "template" "spec" "containers" list $deployment }}
{{- if eq $container.name $deployment.metadata.name }}
{{- $_ := set $presentFlags $program ($container.args | default list | join " ") }}
{{- end }}
{{- end }}
{{- end }}

{{/* A pod without a Lease would work beside the leader that replaces it. */}}
{{- range $program, $flags := $presentFlags }}
{{- $isElecting := not (contains "--leader-elect=false" $flags) }}
{{- if ne $isElecting (get $.Values $program).leaderElect }}
{{- fail (printf "%s.leaderElect cannot change while the %s runs; first run: kubectl delete deployment machine-config-%s -n %s --cascade=foreground" $program $program $program $namespace) }}
{{- end }}
{{- end }}

{{/* These flags decide what the nodes' configs hold, so forgetting a value must not take them away. */}}
{{- $controller := .Values.controller }}
{{- $flags := get $presentFlags "controller" }}
{{- $extraArgs := $controller.extraArgs | default list | join " " }}
{{- if and (contains "--templates" $flags) (not (contains "--templates" $extraArgs)) (not (kindIs "slice" $controller.templates)) }}
{{- fail "the controller has templates, and without them their files would be taken off the nodes; put them in controller.templates, or set that to [] if they are to go" }}
{{- end }}
{{- if and (contains "--kubelet-config-dir" $flags) (not (contains "--kubelet-config-dir" $extraArgs)) (not $controller.kubeletConfigDir) }}
{{- fail "the controller has --kubelet-config-dir, and without it the KubeletConfigs would move on every node; put the folder in controller.kubeletConfigDir" }}
{{- end }}
