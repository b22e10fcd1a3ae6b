# This config raises two kernel limits that busy nodes run into. It suits any host. Decoded, the file reads:
#
#   fs.inotify.max_user_instances = 8192
#   vm.max_map_count = 262144
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata:
  name: 50-worker-sysctl
  labels:
    machineconfiguration.openshift.io/role: worker
spec:
  config:
    ignition:
      version: 3.2.0
    storage:
      files:
        - path: /etc/sysctl.d/90-limits.conf
          mode: 0644
          contents:
            source: data:,fs.inotify.max_user_instances%20%3D%208192%0Avm.max_map_count%20%3D%20262144%0A
