apiVersion: v1
kind: Namespace
metadata:
  name: machine-config-system
  labels:
    # For the daemon. The two Deployments pass `restricted`.
    pod-security.kubernetes.io/enforce: privileged
