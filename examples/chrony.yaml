# This config points the clocks at one NTP pool. It suits Debian and Ubuntu. On Fedora, RHEL and CoreOS, write
# /etc/chrony.conf and chronyd.service instead.
apiVersion: mco-rs.dev/v1alpha1
kind: NodeConfig
metadata:
  name: chrony
spec:
  pools: [worker]
  files:
  - path: /etc/chrony/chrony.conf
    text: |
      pool pool.ntp.org iburst
      driftfile /var/lib/chrony/chrony.drift
      makestep 1.0 3
      rtcsync
    onChange: {restart: [chrony.service]}
