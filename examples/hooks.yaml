# In each of its turns, a worker tells the monitoring that it is going down, and that it is back. Hooks run on the host
# as root, without a shell, and must be safe to repeat.
apiVersion: mco-rs.dev/v1alpha1
kind: NodeConfig
metadata:
  name: hooks
spec:
  pools: [worker]
  hooks:
    # While this fails, the node keeps its pods and tries again.
    beforeDrain:
    - name: begin-maintenance
      command: [touch, /var/lib/node-in-maintenance]
    # If one of these fails, the node undoes its update.
    beforeReboot:
    - name: flush-disks
      command: [sync]
      timeout: 5m
    afterUpdate:
    - name: end-maintenance
      command: [rm, -f, /var/lib/node-in-maintenance]
