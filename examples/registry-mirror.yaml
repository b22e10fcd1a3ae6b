# This config pulls the images of Docker Hub through a mirror. It suits containerd, CRI-O, k3s and RKE2.
apiVersion: mco-rs.dev/v1alpha1
kind: NodeConfig
metadata:
  name: registry-mirror
spec:
  pools: [worker, master]
  registryMirrors:
  - registry: docker.io
    mirrors: ["https://mirror.example.com"]
