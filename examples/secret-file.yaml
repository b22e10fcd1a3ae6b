# This config gives a service on the workers its token, in a file that only root can read. Write your own service in
# place of agent.service, and create the Secret first:
#
#   kubectl create secret generic agent -n machine-config-system --from-file=token
apiVersion: mco-rs.dev/v1alpha1
kind: NodeConfig
metadata:
  name: secret-file
spec:
  pools: [worker]
  files:
  - path: /etc/agent/token
    secretKeyRef: {name: agent, key: token}
    onChange: {restart: [agent.service]}
