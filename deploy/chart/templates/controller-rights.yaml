{{- $namespace := include "mco.namespace" . }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: machine-config-controller
  namespace: {{ quote $namespace }}
  labels: {app.kubernetes.io/part-of: mco-rs}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: machine-config-controller
  labels: {app.kubernetes.io/part-of: mco-rs}
rules:
- apiGroups: [machineconfiguration.openshift.io]
  resources: [machineconfigs]
  verbs: [list, watch, create, update, patch, delete]
- apiGroups: [machineconfiguration.openshift.io]
  resources: [machineconfigpools]
  verbs: [list, watch, patch]
- apiGroups: [machineconfiguration.openshift.io]
  resources: [controllerconfigs, kubeletconfigs, containerruntimeconfigs]
  verbs: [list, watch]
- apiGroups: [machineconfiguration.openshift.io]
  resources: [machineconfigpools/status, controllerconfigs/status, kubeletconfigs/status, containerruntimeconfigs/status]
  verbs: [patch]
- apiGroups: [operator.openshift.io]
  resources: [machineconfigurations]
  resourceNames: [cluster]
  verbs: [list, watch]
- apiGroups: [mco-rs.dev]
  resources: [rolloutpolicies, nodeconfigs]
  verbs: [list, watch]
- apiGroups: [mco-rs.dev]
  resources: [rolloutpolicies/status]
  verbs: [update]
- apiGroups: [mco-rs.dev]
  resources: [nodeconfigs/status]
  verbs: [patch]
- apiGroups: [""]
  resources: [nodes]
  verbs: [list, watch, patch]
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [pods/eviction]
  verbs: [create]
# A drain waits for volumes to detach, except those of the pods that stay on the node.
- apiGroups: [""]
  resources: [persistentvolumeclaims, persistentvolumes]
  verbs: [get]
# The controller looks for the Deployments of OpenShift's operator, and refuses to start if they run.
- apiGroups: [apps]
  resources: [deployments]
  resourceNames: [machine-config-operator, machine-config-controller]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: machine-config-controller
  labels: {app.kubernetes.io/part-of: mco-rs}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: machine-config-controller}
subjects:
- {kind: ServiceAccount, name: machine-config-controller, namespace: {{ quote $namespace }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: machine-config-controller
  namespace: {{ quote $namespace }}
  labels: {app.kubernetes.io/part-of: mco-rs}
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [machine-config-controller]
  verbs: [list, watch, patch]
# These ConfigMaps hold the backup of each pool's rollout record. NodeConfigs may take files from others.
- apiGroups: [""]
  resources: [configmaps]
  verbs: [list, watch, create, update, delete]
# NodeConfigs take files from these Secrets, and the controller keeps each value in a Secret of its own.
- apiGroups: [""]
  resources: [secrets]
  verbs: [list, watch, create, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: machine-config-controller
  namespace: {{ quote $namespace }}
  labels: {app.kubernetes.io/part-of: mco-rs}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: machine-config-controller}
subjects:
- {kind: ServiceAccount, name: machine-config-controller, namespace: {{ quote $namespace }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: machine-config-controller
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
  name: machine-config-controller
  namespace: default
  labels: {app.kubernetes.io/part-of: mco-rs}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: machine-config-controller}
subjects:
- {kind: ServiceAccount, name: machine-config-controller, namespace: {{ quote $namespace }}}
---
# This role says what health gates may read. To add to it, create a ClusterRole with the label below.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: machine-config-gates
  labels: {app.kubernetes.io/part-of: mco-rs}
aggregationRule:
  clusterRoleSelectors:
  - matchLabels: {mco-rs.dev/aggregate-to-gates: "true"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: machine-config-gates
  labels: {app.kubernetes.io/part-of: mco-rs}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: machine-config-gates}
subjects:
- {kind: ServiceAccount, name: machine-config-controller, namespace: {{ quote $namespace }}}
