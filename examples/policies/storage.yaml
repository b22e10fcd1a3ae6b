# This policy is for a pool `storage` that runs Rook. Each node waits until Ceph has recovered from the one before.
apiVersion: mco-rs.dev/v1alpha1
kind: RolloutPolicy
metadata:
  name: storage
spec:
  order: {oneZoneAtATime: true}
  drain: {timeout: 2h, afterTimeout: Fail}
  gates:
  - name: osds
    pods:
      namespace: rook-ceph
      selector: {matchLabels: {app: rook-ceph-osd}}
      minReady: 3
  - name: ceph
    object:
      apiVersion: ceph.rook.io/v1
      kind: CephCluster
      namespace: rook-ceph
      name: rook-ceph
      field: status.ceph.health
      equals: HEALTH_OK
  - name: alerts
    prometheus:
      url: http://prometheus-operated.monitoring.svc:9090
      query: ALERTS{alertstate="firing",severity="critical"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: machine-config-gate-ceph
  labels: {mco-rs.dev/aggregate-to-gates: "true"}
rules:
- apiGroups: [ceph.rook.io]
  resources: [cephclusters]
  verbs: [get]
