# This pool has the nodes with the label node-role.kubernetes.io/gpu. They get the workers' configs, and the kernel
# arguments below, which cost a reboot. Those suit Intel x86-64 hosts with rpm-ostree, grubby or update-grub.
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfigPool
metadata:
  name: gpu
spec:
  machineConfigSelector:
    matchExpressions:
    - key: machineconfiguration.openshift.io/role
      operator: In
      values: [worker, gpu]
  nodeSelector:
    matchLabels:
      node-role.kubernetes.io/gpu: ""
---
apiVersion: mco-rs.dev/v1alpha1
kind: NodeConfig
metadata:
  name: iommu
spec:
  pools: [gpu]
  kernelArguments: [intel_iommu=on, iommu=pt]
