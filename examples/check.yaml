# After each of its updates, a worker must be able to resolve the registry's name. If it cannot, it undoes the update,
# whichever config caused that update.
apiVersion: mco-rs.dev/v1alpha1
kind: NodeConfig
metadata:
  name: check
spec:
  pools: [worker]
  checks:
  - name: registry-resolves
    command: [getent, hosts, registry.example.com]
    timeout: 30s
