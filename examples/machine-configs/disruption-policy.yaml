# Without a rule, every change costs a drain and a reboot. With these rules, chrony.yaml and sysctl.yaml only
# restart a service. The first rule suits Fedora, RHEL and CoreOS. On Debian and Ubuntu, write /etc/chrony/chrony.conf
# and chrony.service in it.
apiVersion: operator.openshift.io/v1
kind: MachineConfiguration
metadata:
  name: cluster
spec:
  nodeDisruptionPolicy:
    files:
      - path: /etc/chrony.conf
        actions:
          - type: Restart
            restart:
              serviceName: chronyd.service
      - path: /etc/sysctl.d
        actions:
          - type: Restart
            restart:
              serviceName: systemd-sysctl.service
