# This config gives each node a file with its own name and rack. Without the default, a node that lacks the label would
# fail. It suits any host.
apiVersion: mco-rs.dev/v1alpha1
kind: NodeConfig
metadata:
  name: per-node-file
spec:
  pools: [worker]
  files:
  - path: /etc/node-location
    template: |
      NODE={{ node.name }}
      RACK={{ node.labels["example.com/rack"] | default("unknown") }}
