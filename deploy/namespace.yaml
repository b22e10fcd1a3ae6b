apiVersion: v1
kind: Namespace
metadata:
  name: machine-config-system
  labels:
    # Only the daemon needs this level. The pods of the operator and the controller meet the level `restricted`.
    pod-security.kubernetes.io/enforce: privileged
