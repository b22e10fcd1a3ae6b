{{- $namespace := include "mco.namespace" . }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: machine-config-operator
  namespace: {{ quote $namespace }}
  labels: {app.kubernetes.io/part-of: mco-rs}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: machine-config-operator
  labels: {app.kubernetes.io/part-of: mco-rs}
rules:
- apiGroups: [machineconfiguration.openshift.io]
  resources: [controllerconfigs]
  verbs: [create]
- apiGroups: [machineconfiguration.openshift.io]
  resources: [controllerconfigs]
  resourceNames: [machine-config-controller]
  verbs: [list, watch, update]
- apiGroups: [machineconfiguration.openshift.io]
  resources: [machineconfigpools]
  verbs: [list, watch, create]
- apiGroups: [config.openshift.io]
  resources: [clusteroperators]
  verbs: [create]
- apiGroups: [config.openshift.io]
  resources: [clusteroperators]
  resourceNames: [machine-config]
  verbs: [list, watch]
- apiGroups: [config.openshift.io]
  resources: [clusteroperators/status]
  resourceNames: [machine-config]
  verbs: [patch]
# The operator looks for the Deployments of OpenShift's operator, and refuses to start if they run.
- apiGroups: [apps]
  resources: [deployments]
  resourceNames: [machine-config-operator, machine-config-controller]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: machine-config-operator
  labels: {app.kubernetes.io/part-of: mco-rs}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: machine-config-operator}
subjects:
- {kind: ServiceAccount, name: machine-config-operator, namespace: {{ quote $namespace }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: machine-config-operator
  namespace: {{ quote $namespace }}
  labels: {app.kubernetes.io/part-of: mco-rs}
rules:
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [machine-config-osimageurl]
  verbs: [list, watch]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [machine-config-operator]
  verbs: [list, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: machine-config-operator
  namespace: {{ quote $namespace }}
  labels: {app.kubernetes.io/part-of: mco-rs}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: machine-config-operator}
subjects:
- {kind: ServiceAccount, name: machine-config-operator, namespace: {{ quote $namespace }}}
