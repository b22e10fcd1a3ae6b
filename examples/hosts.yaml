# This config adds one line to /etc/hosts, and leaves the rest of that file alone. It suits any host.
apiVersion: mco-rs.dev/v1alpha1
kind: NodeConfig
metadata:
  name: hosts
spec:
  pools: [worker]
  files:
  - path: /etc/hosts
    block: |
      192.0.2.5 registry.example.com
