# A flag whose value is empty here is left out, so that the program's own default applies.
# docs/reference/programs.md describes each flag.

image:
  # The image's name, without a tag.
  repository: localhost/mco-rs
  # If this is empty, the tag is the chart's version.
  tag: ""
  # A digest such as sha256:... takes the place of the tag.
  digest: ""
  pullPolicy: ""

# Each entry is {name: SECRET}, and names a Secret in the namespace below.
imagePullSecrets: []

# The namespace of the programs. If this is empty, it is the release's namespace. The controller may read every Secret
# there, so in place of `default` the chart takes machine-config-system.
namespace: ""
# The chart creates that namespace, unless it is the release's own. Turn this off if it exists already.
createNamespace: true

crds:
  # The chart installs and upgrades the CRDs, and never deletes them. Turn this off if you apply them yourself.
  install: true

# --log-format, for all three programs: text or json.
logFormat: ""
# RUST_LOG, for all three programs, such as debug.
logLevel: ""
# --settle, for the operator and the controller alike. Its default is 5s.
settle: ""

operator:
  # --payload-version
  payloadVersion: ""
  # --leader-elect. Without it there can be only one replica.
  leaderElect: true
  # The port of --metrics-listen-address, which also serves the probes.
  metricsPort: 8797

  replicas: 2
  resources:
    requests: {cpu: 5m, memory: 20Mi}
  priorityClassName: system-cluster-critical
  nodeSelector: {kubernetes.io/os: linux}
  # The chart adds a toleration for each startup taint.
  tolerations:
  - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
  - {key: node-role.kubernetes.io/master, operator: Exists, effect: NoSchedule}
  affinity:
    nodeAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
      - weight: 1
        preference:
          matchExpressions:
          - {key: node-role.kubernetes.io/control-plane, operator: Exists}
  # If this is empty, the replicas are spread over the nodes.
  topologySpreadConstraints: []
  podLabels: {}
  podAnnotations: {}
  extraArgs: []
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []

controller:
  # --max-unavailable: a budget over all pools together, such as 3 or 10%.
  maxUnavailable: ""
  # --startup-taint: the keys of further taints that mark a new node.
  startupTaints: []
  # --update-taint. Turn it off under Karpenter.
  updateTaint: true
  # --kubelet-config-dir
  kubeletConfigDir: ""
  # --templates. Each entry is {path: worker/files/etc/motd, text: ..., executable: false}. They are part of every
  # node's config, so a change here is rolled out, and may reboot the nodes. To remove them all, write [].
  templates: null
  # --leader-elect. Without it there can be only one replica.
  leaderElect: true
  # The port of --metrics-listen-address, which also serves the probes.
  metricsPort: 8797

  replicas: 2
  resources:
    requests: {cpu: 20m, memory: 40Mi}
  priorityClassName: system-cluster-critical
  nodeSelector: {kubernetes.io/os: linux}
  # The chart adds a toleration for each startup taint.
  tolerations:
  - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
  - {key: node-role.kubernetes.io/master, operator: Exists, effect: NoSchedule}
  affinity:
    nodeAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
      - weight: 1
        preference:
          matchExpressions:
          - {key: node-role.kubernetes.io/control-plane, operator: Exists}
  # If this is empty, the replicas are spread over the nodes.
  topologySpreadConstraints: []
  podLabels: {}
  podAnnotations: {}
  extraArgs: []
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []

daemon:
  # --undo-after. Its default is 10m.
  undoAfter: ""
  # --repair-drift
  repairDrift: false
  # The port of --metrics-listen-address, which also serves the probes. It is a port of the host.
  metricsPort: 8797

  # How many daemons an upgrade of mco-rs replaces at once. This takes no node out of service.
  maxUnavailable: 34%
  resources:
    requests: {cpu: 5m, memory: 15Mi}
  priorityClassName: system-node-critical
  # If you take the daemon off a node, also run kubectl mco release-hosts for it. Until then its pool waits for it.
  nodeSelector: {kubernetes.io/os: linux}
  tolerations:
  - operator: Exists
  affinity: {}
  podLabels: {}
  podAnnotations: {}
  extraArgs: []
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []

# Scraping, alerts and a dashboard. The first two need the CRDs of the Prometheus operator.
monitoring:
  enabled: false
  # These labels go on all three objects. Your Prometheus may need one, such as release: kube-prometheus-stack.
  labels: {}
  podMonitor:
    enabled: true
    labels: {}
  alerts:
    enabled: true
    labels: {}
  dashboard:
    enabled: true
    labels: {grafana_dashboard: "1"}

# --manage-cluster-version lets the operator apply and upgrade a release. It makes the operator a cluster administrator.
clusterVersion:
  enabled: false
  # --release-image
  releaseImage: ""
  # --pull-timeout. Its default is 30s.
  pullTimeout: ""
  # The volume behind --payload-cache, such as {emptyDir: {}}. If this is empty, releases are kept in memory.
  payloadCache: {}
