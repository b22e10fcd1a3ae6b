# This config adds a unit that runs before the kubelet, adds a drop-in to one of the host's units, and masks a unit.
# It suits any host whose kubelet is kubelet.service. On k3s and RKE2, name their unit in its place.
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata:
  name: 50-worker-units
  labels:
    machineconfiguration.openshift.io/role: worker
spec:
  config:
    ignition:
      version: 3.2.0
    systemd:
      units:
        - name: transparent-hugepages.service
          enabled: true
          contents: |
            [Unit]
            Description=Use transparent huge pages only where a program asks
            Before=kubelet.service

            [Service]
            Type=oneshot
            RemainAfterExit=yes
            ExecStart=/bin/sh -c 'echo madvise > /sys/kernel/mm/transparent_hugepage/enabled'

            [Install]
            WantedBy=multi-user.target
        - name: kubelet.service
          dropins:
            - name: 50-open-files.conf
              contents: |
                [Service]
                LimitNOFILE=1048576
        - name: rpcbind.socket
          mask: true
