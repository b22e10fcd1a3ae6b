# This config makes the hosts and their container runtimes trust your certificate authority. Create its ConfigMap first:
#
#   kubectl create configmap corporate-ca -n machine-config-system --from-file=ca.crt
apiVersion: mco-rs.dev/v1alpha1
kind: NodeConfig
metadata:
  name: corporate-ca
spec:
  pools: [worker, master]
  trustedCAs:
  - name: corporate
    configMapKeyRef: {name: corporate-ca, key: ca.crt}
