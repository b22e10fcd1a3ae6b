{{- $namespace := include "mco.namespace" . }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: machine-config-daemon
  labels: {app.kubernetes.io/part-of: mco-rs}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [""]
      apiVersions: [v1]
      operations: [UPDATE]
      resources: [nodes]
    - apiGroups: [machineconfiguration.openshift.io]
      apiVersions: [v1]
      operations: [CREATE, UPDATE]
      resources: [machineconfignodes, machineconfignodes/status]
  matchConditions:
  - name: by-a-daemon
    expression: request.userInfo.username == 'system:serviceaccount:{{ $namespace }}:machine-config-daemon'
  variables:
  # A pod's token names the node that the pod runs on.
  - name: nodes
    expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])
  - name: own
    expression: >-
      ['currentConfig', 'desiredConfig', 'state', 'reason', 'desiredDrain', 'lastAppliedDrain']
      .map(key, 'machineconfiguration.openshift.io/' + key) +
      ['drift', 'retry', 'repair', 'host', 'refresh', 'key-request', 'key-answer', 'reboot', 'maintenance', 'tasks',
      'packages'].map(key, 'mco-rs.dev/' + key)
  - name: old
    expression: oldObject.metadata.?annotations.orValue({})
  - name: new
    expression: object.metadata.?annotations.orValue({})
  validations:
  - expression: object.metadata.name in variables.nodes
    reason: Forbidden
    message: a daemon may write only to the node that its token was issued for
  - expression: >-
      request.kind.kind != 'Node' ||
      object.?spec == oldObject.?spec &&
      object.metadata.?labels == oldObject.metadata.?labels &&
      object.metadata.?finalizers == oldObject.metadata.?finalizers &&
      object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
      variables.old.all(key, key in variables.own || key in variables.new) &&
      variables.new.all(key, key in variables.own || variables.old[?key] == variables.new[?key])
    reason: Forbidden
    message: a daemon may change only its own annotations on its Node
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: machine-config-daemon
  labels: {app.kubernetes.io/part-of: mco-rs}
spec:
  policyName: machine-config-daemon
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: machine-config-rendered
  labels: {app.kubernetes.io/part-of: mco-rs}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [machineconfiguration.openshift.io]
      apiVersions: [v1]
      operations: [UPDATE]
      resources: [machineconfigs]
  matchConditions:
  - name: rendered
    expression: oldObject.metadata.name.matches('^rendered-.+-[0-9a-f]{32}$')
  # The controller is exempt, so that it can repair a config that was edited while this policy was not in force.
  - name: not-by-the-controller
    expression: request.userInfo.username != 'system:serviceaccount:{{ $namespace }}:machine-config-controller'
  validations:
  - expression: object.?spec == oldObject.?spec
    message: the spec of a rendered config cannot be edited; change the MachineConfigs that it is made from
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: machine-config-rendered
  labels: {app.kubernetes.io/part-of: mco-rs}
spec:
  policyName: machine-config-rendered
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: machine-config-pool-selector
  labels: {app.kubernetes.io/part-of: mco-rs}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [machineconfiguration.openshift.io]
      apiVersions: [v1]
      operations: [CREATE, UPDATE]
      resources: [machineconfigpools]
  matchConditions:
  # Only a new or changed selector is checked, so that the controller can still update a pool older than this policy.
  - name: new-selector
    expression: oldObject == null || object.?spec.?machineConfigSelector != oldObject.?spec.?machineConfigSelector
  variables:
  - name: role
    expression: "'machineconfiguration.openshift.io/role'"
  validations:
  - expression: >-
      object.?spec.?machineConfigSelector.?matchLabels[?variables.role].orValue('') in ['master', 'worker', 'arbiter'] ||
      object.?spec.?machineConfigSelector.?matchExpressions.orValue([]).exists(test,
      test.key == variables.role &&
      test.operator == ('worker' in test.?values.orValue([]) ? 'In' : 'NotIn'))
    message: >-
      spec.machineConfigSelector must take the worker role too, or the pool's nodes lose the workers' configs;
      write a matchExpression on machineconfiguration.openshift.io/role with In and [worker, <pool>]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: machine-config-pool-selector
  labels: {app.kubernetes.io/part-of: mco-rs}
spec:
  policyName: machine-config-pool-selector
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: machine-config-disruption-policy
  labels: {app.kubernetes.io/part-of: mco-rs}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [operator.openshift.io]
      apiVersions: [v1]
      operations: [CREATE, UPDATE]
      resources: [machineconfigurations]
  matchConditions:
  # Only new or changed rules are checked, so that an object older than this policy can still be labelled or applied.
  - name: new-rules
    expression: oldObject == null || object.?spec.?nodeDisruptionPolicy != oldObject.?spec.?nodeDisruptionPolicy
  variables:
  - name: files
    expression: object.?spec.?nodeDisruptionPolicy.?files.orValue([])
  - name: units
    expression: object.?spec.?nodeDisruptionPolicy.?units.orValue([])
  - name: badPaths
    expression: variables.files.map(rule, rule.path).filter(path, !path.matches('^/[^*?[]*$'))
  - name: unitName
    expression: "'^[^*?[]+[.](service|socket|device|mount|automount|swap|target|path|timer|snapshot|slice|scope)$'"
  - name: badUnits
    expression: variables.units.map(rule, rule.name).filter(name, !name.matches(variables.unitName))
  - name: rules
    expression: >-
      variables.files.map(rule, [dyn(rule.path), dyn(rule.actions)]) +
      variables.units.map(rule, [dyn(rule.name), dyn(rule.actions)]) +
      [[dyn('sshkey'), dyn(object.?spec.?nodeDisruptionPolicy.?sshkey.?actions.orValue([]))]]
  - name: rulesWithoutService
    expression: >-
      variables.rules.filter(rule, rule[1].exists(action,
      action.type == 'Restart' && !action.?restart.?serviceName.orValue('').matches(variables.unitName) ||
      action.type == 'Reload' && !action.?reload.?serviceName.orValue('').matches(variables.unitName)))
  validations:
  - expression: object.metadata.name == 'cluster'
    message: only the MachineConfiguration named cluster is read; give it that name
  - expression: size(variables.badPaths) == 0
    messageExpression: >-
      'spec.nodeDisruptionPolicy.files: the rule for ' + string(variables.badPaths[0]) +
      ' would cover nothing; write an absolute path with no pattern, which covers everything below it'
  - expression: size(variables.badUnits) == 0
    messageExpression: >-
      'spec.nodeDisruptionPolicy.units: the rule for ' + string(variables.badUnits[0]) +
      ' would cover nothing; write one full name, such as chronyd.service'
  - expression: size(variables.rulesWithoutService) == 0
    messageExpression: >-
      'spec.nodeDisruptionPolicy: the rule for ' + string(variables.rulesWithoutService[0][0]) +
      ' has a Restart or a Reload that names no unit; write its full name in restart.serviceName or reload.serviceName'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: machine-config-disruption-policy
  labels: {app.kubernetes.io/part-of: mco-rs}
spec:
  policyName: machine-config-disruption-policy
  validationActions: [Deny]
