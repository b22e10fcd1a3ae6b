# With this file, `images` in a kustomization also sets the variable from which the operator learns its own image.
images:
- kind: Deployment
  path: spec/template/spec/containers[]/env[]/value
