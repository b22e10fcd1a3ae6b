{{- $namespace := include "mco.namespace" . }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: machine-config-daemon
  namespace: {{ quote $namespace }}
  labels: {app.kubernetes.io/part-of: mco-rs}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: machine-config-daemon
  labels: {app.kubernetes.io/part-of: mco-rs}
rules:
# The admission policy machine-config-daemon confines these writes to the daemon's own node.
- apiGroups: [""]
  resources: [nodes]
  verbs: [list, watch, patch]
- apiGroups: [machineconfiguration.openshift.io]
  resources: [machineconfignodes]
  verbs: [get, create, patch]
- apiGroups: [machineconfiguration.openshift.io]
  resources: [machineconfignodes/status]
  verbs: [patch]
- apiGroups: [machineconfiguration.openshift.io]
  resources: [machineconfigs]
  verbs: [get]
- apiGroups: [operator.openshift.io]
  resources: [machineconfigurations]
  resourceNames: [cluster]
  verbs: [get]
# The daemon looks for the Deployments of OpenShift's operator, and refuses to start if they run.
- apiGroups: [apps]
  resources: [deployments]
  resourceNames: [machine-config-operator, machine-config-controller]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: machine-config-daemon
  labels: {app.kubernetes.io/part-of: mco-rs}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: machine-config-daemon}
subjects:
- {kind: ServiceAccount, name: machine-config-daemon, namespace: {{ quote $namespace }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: machine-config-daemon
  namespace: default
  labels: {app.kubernetes.io/part-of: mco-rs}
rules:
# Events about cluster-scoped objects go to this namespace.
- apiGroups: [""]
  resources: [events]
  verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: machine-config-daemon
  namespace: default
  labels: {app.kubernetes.io/part-of: mco-rs}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: machine-config-daemon}
subjects:
- {kind: ServiceAccount, name: machine-config-daemon, namespace: {{ quote $namespace }}}
