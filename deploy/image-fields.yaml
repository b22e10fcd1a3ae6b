# Lets `images` in any kustomization also set the variable from which the operator learns its own image.
images:
- kind: Deployment
  path: spec/template/spec/containers[]/env[]/value
