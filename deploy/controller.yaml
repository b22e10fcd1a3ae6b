apiVersion: apps/v1
kind: Deployment
metadata:
  name: machine-config-controller
  namespace: machine-config-system
spec:
  # There is no PodDisruptionBudget, because any such budget blocks a drain when no other node has room.
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: machine-config-controller}
  template:
    metadata:
      labels: {app.kubernetes.io/name: machine-config-controller}
    spec:
      serviceAccountName: machine-config-controller
      priorityClassName: system-cluster-critical
      # A leader finishes its writes before it releases its Lease, and a write may take 40 seconds.
      terminationGracePeriodSeconds: 50
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
      - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
      - {key: node-role.kubernetes.io/master, operator: Exists, effect: NoSchedule}
      # In a new cluster every node may have a startup taint, which nothing lifts until this pod runs.
      - {key: mco-rs.dev/unconfigured, operator: Exists}
      - {key: startup-taint.cluster-autoscaler.kubernetes.io/mco-rs, operator: Exists}
      - {key: readiness.k8s.io/mco-rs, operator: Exists}
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 1
            preference:
              matchExpressions:
              - {key: node-role.kubernetes.io/control-plane, operator: Exists}
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: DoNotSchedule
        nodeTaintsPolicy: Honor
        matchLabelKeys: [pod-template-hash]
        labelSelector:
          matchLabels: {app.kubernetes.io/name: machine-config-controller}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: machine-config-controller
        image: localhost/mco-rs
        command: [machine-config-controller, start]
        args:
        - --metrics-listen-address=:8797
        ports:
        - {name: metrics, containerPort: 8797}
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
        resources:
          requests: {cpu: 20m, memory: 40Mi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        terminationMessagePolicy: FallbackToLogsOnError
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: machine-config-controller
  namespace: machine-config-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: machine-config-controller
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
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: machine-config-controller}
subjects:
- {kind: ServiceAccount, name: machine-config-controller, namespace: machine-config-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: machine-config-controller
  namespace: machine-config-system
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
  namespace: machine-config-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: machine-config-controller}
subjects:
- {kind: ServiceAccount, name: machine-config-controller, namespace: machine-config-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: machine-config-controller
  namespace: default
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
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: machine-config-controller}
subjects:
- {kind: ServiceAccount, name: machine-config-controller, namespace: machine-config-system}
---
# This role says what health gates may read. To add to it, create a ClusterRole with the label below.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: machine-config-gates
aggregationRule:
  clusterRoleSelectors:
  - matchLabels: {mco-rs.dev/aggregate-to-gates: "true"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: machine-config-gates
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: machine-config-gates}
subjects:
- {kind: ServiceAccount, name: machine-config-controller, namespace: machine-config-system}
