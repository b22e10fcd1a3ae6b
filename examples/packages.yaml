# Every worker gets two packages from its own repositories. No node is drained for them, and a node reboots only if its
# operating system then asks for it. These are Debian's names and versions, so look up yours with apt or dnf.
apiVersion: mco-rs.dev/v1alpha1
kind: NodeConfig
metadata:
  name: packages
spec:
  pools: [worker]
  packages:
  - name: nfs-common
  # A version is installed and held, so patching leaves it alone.
  - name: open-iscsi
    version: "2.1.8-1"
