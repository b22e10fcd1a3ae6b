apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: machine-config-daemon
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
    expression: request.userInfo.username == 'system:serviceaccount:machine-config-system:machine-config-daemon'
  variables:
  # A pod's token names the node that the pod runs on.
  - name: nodes
    expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])
  - name: own
    expression: >-
      ['currentConfig', 'desiredConfig', 'state', 'reason', 'desiredDrain', 'lastAppliedDrain']
      .map(key, 'machineconfiguration.openshift.io/' + key) + ['mco-rs.dev/drift', 'mco-rs.dev/retry']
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
spec:
  policyName: machine-config-daemon
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: machine-config-rendered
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
    expression: request.userInfo.username != 'system:serviceaccount:machine-config-system:machine-config-controller'
  validations:
  - expression: object.?spec == oldObject.?spec
    message: the spec of a rendered config cannot be edited; change the MachineConfigs that it is made from
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: machine-config-rendered
spec:
  policyName: machine-config-rendered
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: machine-config-pool-selector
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
spec:
  policyName: machine-config-pool-selector
  validationActions: [Deny]
