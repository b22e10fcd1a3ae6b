# These SSH keys are for the user core, which must exist. To create that user, first roll out a file in /etc/sysusers.d.
#
# CoreOS reads these keys by itself. On other hosts, sshd needs the drop-in below. Decoded, it reads:
#
#   AuthorizedKeysFile .ssh/authorized_keys .ssh/authorized_keys.d/ignition
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata:
  name: 50-worker-ssh
  labels:
    machineconfiguration.openshift.io/role: worker
spec:
  config:
    ignition:
      version: 3.5.0
    passwd:
      users:
        - name: core
          sshAuthorizedKeys:
            - ssh-ed25519 AAAA-your-public-key-here
    storage:
      files:
        - path: /etc/ssh/sshd_config.d/40-machine-config.conf
          mode: 0600
          contents:
            source: data:,AuthorizedKeysFile%20.ssh%2Fauthorized_keys%20.ssh%2Fauthorized_keys.d%2Fignition%0A
