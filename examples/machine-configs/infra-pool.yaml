# This pool has the nodes with the label node-role.kubernetes.io/infra. They get the workers' configs, and this file,
# which suits any host:
#
#   [Journal]
#   SystemMaxUse=8G
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfigPool
metadata:
  name: infra
spec:
  machineConfigSelector:
    matchExpressions:
      - key: machineconfiguration.openshift.io/role
        operator: In
        values: [worker, infra]
  nodeSelector:
    matchLabels:
      node-role.kubernetes.io/infra: ""
  maxUnavailable: 1
---
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata:
  name: 50-infra-journal
  labels:
    machineconfiguration.openshift.io/role: infra
spec:
  config:
    ignition:
      version: 3.2.0
    storage:
      files:
        - path: /etc/systemd/journald.conf.d/50-size.conf
          mode: 0644
          contents:
            source: data:,%5BJournal%5D%0ASystemMaxUse%3D8G%0A
