# This component adds scraping, alerts and a dashboard. It needs the Prometheus operator's CRDs.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [scraping.yaml, alerts.yaml]
configMapGenerator:
- name: machine-config-dashboard
  namespace: machine-config-system
  files: [mco-rs.json=dashboard.json]
  options:
    disableNameSuffixHash: true
    labels: {grafana_dashboard: "1"}
