apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: machine-config-daemon
  namespace: machine-config-system
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: machine-config-daemon}
  updateStrategy:
    # Pods on nodes that are down count against this limit. A third, rounded up, lets an upgrade go on past one dead
    # node even in a cluster of three. A daemon serves no traffic, and may be restarted at any moment.
    rollingUpdate: {maxUnavailable: 34%}
  template:
    metadata:
      labels: {app.kubernetes.io/name: machine-config-daemon}
    spec:
      serviceAccountName: machine-config-daemon
      priorityClassName: system-node-critical
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
      - operator: Exists
      # The daemon uses the host's network, because the pod network may itself depend on a MachineConfig, and
      # because the host's programs that the daemon runs need the host's resolver.
      hostNetwork: true
      # The host's systemctl refuses to talk to a systemd whose process it cannot see, and rpm-ostree and bootc run it.
      hostPID: true
      containers:
      - name: machine-config-daemon
        image: localhost/mco-rs
        command: [machine-config-daemon, start]
        args:
        - --metrics-listen-address=:8797
        - --root=/host
        env:
        - name: NODE_NAME
          valueFrom:
            fieldRef: {fieldPath: spec.nodeName}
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
          requests: {cpu: 5m, memory: 15Mi}
        securityContext:
          privileged: true
          runAsUser: 0
          runAsGroup: 0
          readOnlyRootFilesystem: true
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - {name: host, mountPath: /host, mountPropagation: HostToContainer}
      volumes:
      - name: host
        hostPath: {path: /, type: Directory}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: machine-config-daemon
  namespace: machine-config-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: machine-config-daemon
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
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: machine-config-daemon}
subjects:
- {kind: ServiceAccount, name: machine-config-daemon, namespace: machine-config-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: machine-config-daemon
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
  name: machine-config-daemon
  namespace: default
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: machine-config-daemon}
subjects:
- {kind: ServiceAccount, name: machine-config-daemon, namespace: machine-config-system}
