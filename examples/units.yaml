# This config adds a unit and starts it, starts one of the host's own units, and masks a third. The hosts must have
# open-iscsi installed.
apiVersion: mco-rs.dev/v1alpha1
kind: NodeConfig
metadata:
  name: units
spec:
  pools: [worker]
  units:
  - name: huge-pages-on-request.service
    enabled: true
    state: started
    text: |
      [Unit]
      Description=Use transparent huge pages only where a program asks

      [Service]
      Type=oneshot
      RemainAfterExit=yes
      ExecStart=/bin/sh -c 'echo madvise > /sys/kernel/mm/transparent_hugepage/enabled'

      [Install]
      WantedBy=multi-user.target
  - {name: iscsid.service, enabled: true, state: started}
  - {name: rpcbind.socket, masked: true, state: stopped}
