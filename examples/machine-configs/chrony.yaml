# This config points the workers' clocks at one NTP pool. It suits Fedora, RHEL and CoreOS. On Debian and Ubuntu, chrony
# reads /etc/chrony/chrony.conf, so write that path there. Decoded, the file reads:
#
#   pool pool.ntp.org iburst
#   driftfile /var/lib/chrony/drift
#   makestep 1.0 3
#   rtcsync
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata:
  name: 50-worker-chrony
  labels:
    machineconfiguration.openshift.io/role: worker
spec:
  config:
    ignition:
      version: 3.2.0
    storage:
      files:
        - path: /etc/chrony.conf
          mode: 0644
          contents:
            source: data:,pool%20pool.ntp.org%20iburst%0Adriftfile%20%2Fvar%2Flib%2Fchrony%2Fdrift%0Amakestep%201.0%203%0Artcsync%0A
