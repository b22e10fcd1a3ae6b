# This config raises two kernel limits that busy nodes run into, and sets a sysctl that exists only while its module is
# loaded. It suits any host.
apiVersion: mco-rs.dev/v1alpha1
kind: NodeConfig
metadata:
  name: sysctls
spec:
  pools: [worker]
  kernelModules: [br_netfilter]
  sysctls:
    fs.inotify.max_user_instances: 8192
    vm.max_map_count: 262144
    net.bridge.bridge-nf-call-iptables: 1
