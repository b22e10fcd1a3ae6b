# This component adds scraping, alerts and a dashboard. It needs the Prometheus operator's CRDs.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [scraping.yaml, alerts.yaml, dashboard.yaml]
