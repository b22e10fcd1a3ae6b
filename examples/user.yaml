# This config creates a user who logs in with an SSH key. The user has no password, so sudo must not ask for one.
apiVersion: mco-rs.dev/v1alpha1
kind: NodeConfig
metadata:
  name: user
spec:
  pools: [worker, master]
  users:
  - name: ops
    sshKeys:
    - ssh-ed25519 AAAA-your-public-key-here
  files:
  - path: /etc/sudoers.d/ops
    mode: "0440"
    text: |
      ops ALL=(ALL) NOPASSWD: ALL
