# This config turns the IOMMU on for device passthrough, and reserves four huge pages. The order matters, because
# hugepages applies to the hugepagesz before it. It suits Intel x86-64 hosts with rpm-ostree, grubby or update-grub.
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata:
  name: 50-worker-kernel-arguments
  labels:
    machineconfiguration.openshift.io/role: worker
spec:
  kernelArguments:
    - intel_iommu=on
    - iommu=pt
    - hugepagesz=1G
    - hugepages=4
