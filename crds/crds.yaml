apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: machineconfigs.machineconfiguration.openshift.io
spec:
  group: machineconfiguration.openshift.io
  names:
    kind: MachineConfig
    plural: machineconfigs
    shortNames:
    - mc
    singular: machineconfig
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - description: The version of the controller that wrote it; blank on your own.
      jsonPath: >-
        .metadata.annotations.machineconfiguration\.openshift\.io/generated-by-controller-version
      name: GeneratedByController
      type: string
    - jsonPath: .spec.config.ignition.version
      name: IgnitionVersion
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: >-
          Files, systemd units, SSH keys and kernel settings for nodes. A pool merges all
          the MachineConfigs that it selects into one rendered MachineConfig. Pools
          usually select by the label machineconfiguration.openshift.io/role. In merge order, the
          MachineConfigs of the role worker come first and all others follow, each group
          sorted by name.
        properties:
          spec:
            description: What to put on the nodes.
            properties:
              baseOSExtensionsContainerImage:
                description: The image to install extensions from, instead of the cluster's own.
                type: string
              config:
                description: >-
                  An Ignition config with the files, directories, links, systemd units and users.
                  If two MachineConfigs set the same thing, the later one in merge order wins.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              extensions:
                description: Optional OS packages to install, such as usbguard or kerberos.
                items:
                  type: string
                type: array
              fips:
                description: >-
                  Whether the nodes run in FIPS mode. They do if any MachineConfig says true. The
                  mode cannot change on a running node.
                type: boolean
              kernelArguments:
                description: >-
                  Arguments for the kernel's command line. The arguments of all MachineConfigs
                  are joined in merge order, and repeated arguments are kept.
                items:
                  type: string
                nullable: true
                type: array
              kernelType:
                description: "The kernel to boot: default, realtime or 64k-pages. The last MachineConfig that asks for a kernel other than default wins."
                type: string
              osImageURL:
                description: >-
                  The OS image to boot instead of the cluster's own. The last MachineConfig that
                  sets it wins.
                type: string
            type: object
        title: MachineConfig
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: machineconfigpools.machineconfiguration.openshift.io
spec:
  group: machineconfiguration.openshift.io
  names:
    kind: MachineConfigPool
    plural: machineconfigpools
    shortNames:
    - mcp
    singular: machineconfigpool
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.configuration.name
      name: Config
      type: string
    - jsonPath: .status.conditions[?(@.type=="Updated")].status
      name: Updated
      type: string
    - jsonPath: .status.conditions[?(@.type=="Updating")].status
      name: Updating
      type: string
    - jsonPath: .status.conditions[?(@.type=="Degraded")].status
      name: Degraded
      type: string
    - jsonPath: .status.machineCount
      name: MachineCount
      type: number
    - jsonPath: .status.readyMachineCount
      name: ReadyMachineCount
      type: number
    - jsonPath: .status.updatedMachineCount
      name: UpdatedMachineCount
      type: number
    - jsonPath: .status.degradedMachineCount
      name: DegradedMachineCount
      type: number
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: >-
          A set of nodes that run the same rendered MachineConfig, and move to a new one
          a few at a time.
        properties:
          spec:
            description: >-
              Which nodes and MachineConfigs belong to the pool, and how many nodes may
              update at once.
            properties:
              configuration:
                description: >-
                  The pool's target, which is the rendered MachineConfig that its nodes are to
                  run. The controller writes this field.
                properties:
                  name:
                    description: The name of the rendered MachineConfig.
                    type: string
                  source:
                    description: The MachineConfigs that were merged, in merge order.
                    items:
                      description: Refers to one MachineConfig.
                      properties:
                        apiVersion:
                          description: This is always machineconfiguration.openshift.io/v1.
                          type: string
                        kind:
                          description: This is always MachineConfig.
                          type: string
                        name:
                          description: The name of the MachineConfig.
                          type: string
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                type: object
                x-kubernetes-preserve-unknown-fields: true
              machineConfigSelector:
                description: >-
                  Selects the MachineConfigs to merge. A custom pool usually selects the role
                  worker as well as its own role.
                nullable: true
                properties:
                  matchExpressions:
                    description: Further requirements on the object's labels.
                    items:
                      description: A requirement on one label.
                      properties:
                        key:
                          description: The key of the label.
                          type: string
                        operator:
                          description: "How the label is tested: In, NotIn, Exists or DoesNotExist."
                          type: string
                        values:
                          description: >-
                            The values to compare with. In and NotIn need at least one. Exists and
                            DoesNotExist take none.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: Labels that the object must have, with exactly these values.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              maxUnavailable:
                description: >-
                  How many nodes may be unavailable at once, for any reason. Write a number, or a
                  percentage such as "10%", which rounds down. The default and the minimum are 1.
                  The control plane is also limited to a minority of its nodes.
                nullable: true
                x-kubernetes-int-or-string: true
              nodeSelector:
                description: >-
                  Selects the nodes of the pool. If several pools select a node, master wins over
                  a custom pool, and a custom pool wins over worker.
                nullable: true
                properties:
                  matchExpressions:
                    description: Further requirements on the object's labels.
                    items:
                      description: A requirement on one label.
                      properties:
                        key:
                          description: The key of the label.
                          type: string
                        operator:
                          description: "How the label is tested: In, NotIn, Exists or DoesNotExist."
                          type: string
                        values:
                          description: >-
                            The values to compare with. In and NotIn need at least one. Exists and
                            DoesNotExist take none.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: Labels that the object must have, with exactly these values.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              osImageStream:
                description: >-
                  This field has no effect. It is accepted so that manifests written for
                  OpenShift can be applied.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              paused:
                description: >-
                  While this is true, no further node starts an update. The pool is still
                  rendered, and updates that are under way finish.
                type: boolean
              pinnedImageSets:
                description: >-
                  This field has no effect. It is accepted so that manifests written for
                  OpenShift can be applied.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
            type: object
          status:
            description: >-
              How many of the pool's nodes have reached its target, and what holds the others
              back.
            nullable: true
            properties:
              conditions:
                description: >-
                  The conditions Updated, Updating and Degraded, and one condition for each thing
                  that can hold back a rollout.
                items:
                  description: One aspect of the object's current state.
                  properties:
                    lastTransitionTime:
                      description: When the status last changed. A new reason or message does not change this time.
                      format: date-time
                      nullable: true
                      type: string
                    message:
                      description: The cause of the status, as text for people to read.
                      type: string
                    reason:
                      description: The cause of the status, as one word for programs to read.
                      type: string
                    status:
                      description: True, False or Unknown.
                      type: string
                    type:
                      description: Which aspect this condition describes.
                      type: string
                  type: object
                type: array
              configuration:
                description: The last target that every node reached.
                properties:
                  name:
                    description: The name of the rendered MachineConfig.
                    type: string
                  source:
                    description: The MachineConfigs that were merged, in merge order.
                    items:
                      description: Refers to one MachineConfig.
                      properties:
                        apiVersion:
                          description: This is always machineconfiguration.openshift.io/v1.
                          type: string
                        kind:
                          description: This is always MachineConfig.
                          type: string
                        name:
                          description: The name of the MachineConfig.
                          type: string
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                type: object
                x-kubernetes-preserve-unknown-fields: true
              degradedMachineCount:
                description: The number of nodes that report a failure, or that two custom pools select.
                format: int32
                type: integer
              machineCount:
                description: >-
                  The number of nodes in the pool. Nodes that no daemon has claimed are not
                  counted.
                format: int32
                type: integer
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
              readyMachineCount:
                description: The number of nodes that run the target, and are also Ready and schedulable.
                format: int32
                type: integer
              unavailableMachineCount:
                description: The number of nodes that are updating, cordoned or unhealthy.
                format: int32
                type: integer
              updatedMachineCount:
                description: The number of nodes that run the target.
                format: int32
                type: integer
            type: object
            x-kubernetes-preserve-unknown-fields: true
        title: MachineConfigPool
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: controllerconfigs.machineconfiguration.openshift.io
spec:
  group: machineconfiguration.openshift.io
  names:
    kind: ControllerConfig
    plural: controllerconfigs
    singular: controllerconfig
  scope: Cluster
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        description: >-
          The settings that the operator passes to the controller. The operator marks
          this object with its own version, and reverts edits to the fields that it sets. A
          controller of any other version does not render from it.
        properties:
          spec:
            description: >-
              The cluster-wide inputs of rendering. You may add fields of your own, and
              templates can read them.
            properties:
              baseOSContainerImage:
                description: >-
                  The OS image for nodes whose MachineConfigs name none. If it is empty, the OS
                  of those nodes is left alone.
                type: string
              baseOSExtensionsContainerImage:
                description: The image that extensions are installed from.
                type: string
              images:
                additionalProperties:
                  type: string
                description: >-
                  Container images, keyed by their purpose. The key machineConfigOperator holds
                  the operator's own image.
                type: object
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            description: The result of the controller's work on this ControllerConfig.
            nullable: true
            properties:
              conditions:
                description: >-
                  The conditions TemplateControllerRunning, TemplateControllerCompleted and
                  TemplateControllerFailing, which report on the generation of the base MachineConfigs.
                items:
                  description: One aspect of the object's current state.
                  properties:
                    lastTransitionTime:
                      description: When the status last changed. A new reason or message does not change this time.
                      format: date-time
                      nullable: true
                      type: string
                    message:
                      description: The cause of the status, as text for people to read.
                      type: string
                    reason:
                      description: The cause of the status, as one word for programs to read.
                      type: string
                    status:
                      description: True, False or Unknown.
                      type: string
                    type:
                      description: Which aspect this condition describes.
                      type: string
                  type: object
                type: array
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
            type: object
            x-kubernetes-preserve-unknown-fields: true
        title: ControllerConfig
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusteroperators.config.openshift.io
spec:
  group: config.openshift.io
  names:
    kind: ClusterOperator
    plural: clusteroperators
    shortNames:
    - co
    singular: clusteroperator
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.versions[?(@.name=="operator")].version
      name: Version
      type: string
    - jsonPath: .status.conditions[?(@.type=="Available")].status
      name: Available
      type: string
    - jsonPath: .status.conditions[?(@.type=="Progressing")].status
      name: Progressing
      type: string
    - jsonPath: .status.conditions[?(@.type=="Degraded")].status
      name: Degraded
      type: string
    - jsonPath: .status.conditions[?(@.type=="Available")].lastTransitionTime
      name: Since
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: >-
          A component's report on whether it works, which version it has finished rolling
          out, and whether it is safe to upgrade. The report of mco-rs is named
          machine-config.
        properties:
          spec:
            description: The spec is empty, because a ClusterOperator only reports a status.
            type: object
          status:
            description: The component's health and versions.
            nullable: true
            properties:
              conditions:
                description: >-
                  The conditions Available, Progressing, Degraded and Upgradeable, and any that
                  the component adds.
                items:
                  description: One aspect of the object's current state.
                  properties:
                    lastTransitionTime:
                      description: When the status last changed. A new reason or message does not change this time.
                      format: date-time
                      nullable: true
                      type: string
                    message:
                      description: The cause of the status, as text for people to read.
                      type: string
                    reason:
                      description: The cause of the status, as one word for programs to read.
                      type: string
                    status:
                      description: True, False or Unknown.
                      type: string
                    type:
                      description: Which aspect this condition describes.
                      type: string
                  type: object
                type: array
              extension:
                description: >-
                  Further details, in a format that the component chooses. mco-rs gives one line
                  for each pool.
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              relatedObjects:
                description: The objects to inspect or collect when the component misbehaves.
                items:
                  description: Refers to one object, or to all the objects of a resource.
                  properties:
                    group:
                      description: The API group of the resource. It is empty for the core group.
                      type: string
                    name:
                      description: The name of the object. An empty name refers to all the objects of the resource.
                      type: string
                    namespace:
                      description: The namespace, if the resource is namespaced.
                      type: string
                    resource:
                      description: The plural name of the resource.
                      type: string
                  required:
                  - group
                  - name
                  - resource
                  type: object
                type: array
              versions:
                description: >-
                  The versions that have been rolled out in full. They keep their old values
                  until an upgrade has finished.
                items:
                  description: The version of one part of the component.
                  properties:
                    name:
                      description: >-
                        The name of the part. The name operator stands for the whole component, and
                        operator-image for its image.
                      type: string
                    version:
                      description: The version of the part, or the pull spec if the part is an image.
                      type: string
                  required:
                  - name
                  - version
                  type: object
                type: array
            type: object
        title: ClusterOperator
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: machineconfigurations.operator.openshift.io
spec:
  group: operator.openshift.io
  names:
    kind: MachineConfiguration
    plural: machineconfigurations
    singular: machineconfiguration
  scope: Cluster
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        description: >-
          Cluster-wide settings for how changes are applied to nodes. Only the
          MachineConfiguration named cluster is used.
        properties:
          spec:
            description: >-
              The cluster-wide settings. OpenShift's other settings may be present. They are
              kept, but have no effect.
            properties:
              irreconcilableValidationOverrides:
                description: >-
                  Sections of a MachineConfig that are allowed to change, although running nodes
                  will not apply the change.
                properties:
                  storage:
                    description: "The sections of Ignition's storage that may change: any of Disks, FileSystems and Raid."
                    items:
                      type: string
                    type: array
                type: object
              nodeDisruptionPolicy:
                description: >-
                  What a node does after a change to certain files, units or SSH keys. A change
                  that no rule covers drains and reboots the node.
                properties:
                  files:
                    description: >-
                      Rules for paths. A rule covers its path and everything below it. If several
                      rules cover a changed path, the rule with the longest path applies.
                    items:
                      description: What a node does after a change at or below a path.
                      properties:
                        actions:
                          description: The actions to take, in order.
                          items:
                            description: One action that a node takes after a change.
                            properties:
                              reload:
                                description: The service to reload, if the type is Reload.
                                nullable: true
                                properties:
                                  serviceName:
                                    description: The full name of the unit, such as crio.service.
                                    type: string
                                required:
                                - serviceName
                                type: object
                              restart:
                                description: The service to restart, if the type is Restart.
                                nullable: true
                                properties:
                                  serviceName:
                                    description: The full name of the unit, such as crio.service.
                                    type: string
                                required:
                                - serviceName
                                type: object
                              type:
                                description: "The action: Reboot, Drain, Reload, Restart, DaemonReload or None."
                                enum:
                                - Reboot
                                - Drain
                                - Reload
                                - Restart
                                - DaemonReload
                                - None
                                type: string
                            required:
                            - type
                            type: object
                          type: array
                        path:
                          description: The absolute path of a file or a directory.
                          type: string
                      required:
                      - actions
                      - path
                      type: object
                    type: array
                  sshkey:
                    description: The rule for SSH keys and password hashes.
                    properties:
                      actions:
                        description: The actions to take, in order. If the list is empty, no action is taken.
                        items:
                          description: One action that a node takes after a change.
                          properties:
                            reload:
                              description: The service to reload, if the type is Reload.
                              nullable: true
                              properties:
                                serviceName:
                                  description: The full name of the unit, such as crio.service.
                                  type: string
                              required:
                              - serviceName
                              type: object
                            restart:
                              description: The service to restart, if the type is Restart.
                              nullable: true
                              properties:
                                serviceName:
                                  description: The full name of the unit, such as crio.service.
                                  type: string
                              required:
                              - serviceName
                              type: object
                            type:
                              description: "The action: Reboot, Drain, Reload, Restart, DaemonReload or None."
                              enum:
                              - Reboot
                              - Drain
                              - Reload
                              - Restart
                              - DaemonReload
                              - None
                              type: string
                          required:
                          - type
                          type: object
                        type: array
                    type: object
                  units:
                    description: >-
                      Rules for systemd units, by their exact names. The rule for a unit also covers
                      its drop-ins.
                    items:
                      description: What a node does after a change to a systemd unit.
                      properties:
                        actions:
                          description: The actions to take, in order.
                          items:
                            description: One action that a node takes after a change.
                            properties:
                              reload:
                                description: The service to reload, if the type is Reload.
                                nullable: true
                                properties:
                                  serviceName:
                                    description: The full name of the unit, such as crio.service.
                                    type: string
                                required:
                                - serviceName
                                type: object
                              restart:
                                description: The service to restart, if the type is Restart.
                                nullable: true
                                properties:
                                  serviceName:
                                    description: The full name of the unit, such as crio.service.
                                    type: string
                                required:
                                - serviceName
                                type: object
                              type:
                                description: "The action: Reboot, Drain, Reload, Restart, DaemonReload or None."
                                enum:
                                - Reboot
                                - Drain
                                - Reload
                                - Restart
                                - DaemonReload
                                - None
                                type: string
                            required:
                            - type
                            type: object
                          type: array
                        name:
                          description: The full name of the unit, such as chronyd.service.
                          type: string
                      required:
                      - actions
                      - name
                      type: object
                    type: array
                type: object
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            description: mco-rs reports nothing in this status.
            nullable: true
            type: object
            x-kubernetes-preserve-unknown-fields: true
        title: MachineConfiguration
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: machineconfignodes.machineconfiguration.openshift.io
spec:
  group: machineconfiguration.openshift.io
  names:
    kind: MachineConfigNode
    plural: machineconfignodes
    singular: machineconfignode
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.pool.name
      name: PoolName
      type: string
    - jsonPath: .spec.configVersion.desired
      name: DesiredConfig
      type: string
    - jsonPath: .status.configVersion.current
      name: CurrentConfig
      type: string
    - jsonPath: .status.conditions[?(@.type=="Updated")].status
      name: Updated
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="UpdatePrepared")].status
      name: UpdatePrepared
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="UpdateExecuted")].status
      name: UpdateExecuted
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="UpdatePostActionComplete")].status
      name: UpdatePostActionComplete
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="UpdateComplete")].status
      name: UpdateComplete
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Resumed")].status
      name: Resumed
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="AppliedFilesAndOS")].status
      name: UpdatedFilesAndOS
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Cordoned")].status
      name: CordonedNode
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Drained")].status
      name: DrainedNode
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="RebootedNode")].status
      name: RebootedNode
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Uncordoned")].status
      name: UncordonedNode
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: >-
          The progress of one node's update. The node's daemon writes this object for
          information, and nothing acts on it.
        properties:
          spec:
            description: The node that this object reports on, and the config that the node is to run.
            properties:
              configVersion:
                description: The config that the node is to run.
                properties:
                  desired:
                    description: The name of a rendered MachineConfig. The name none stands for the empty config.
                    type: string
                type: object
              node:
                description: The Node that this object reports on. The two have the same name.
                properties:
                  name:
                    description: The name of the object.
                    type: string
                type: object
              pool:
                description: >-
                  The pool that the desired config belongs to. While there is no such pool, the
                  name holds the placeholder not-yet-set.
                properties:
                  name:
                    description: The name of the object.
                    type: string
                type: object
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            description: How far the daemon has come with the node's update.
            nullable: true
            properties:
              conditions:
                description: >-
                  One condition for each step of an update. A condition is Unknown while its step
                  runs, and True afterwards. When Updated becomes True, the conditions of the
                  steps go back to False.
                items:
                  description: One aspect of the object's current state.
                  properties:
                    lastTransitionTime:
                      description: When the status last changed. A new reason or message does not change this time.
                      format: date-time
                      nullable: true
                      type: string
                    message:
                      description: The cause of the status, as text for people to read.
                      type: string
                    reason:
                      description: The cause of the status, as one word for programs to read.
                      type: string
                    status:
                      description: True, False or Unknown.
                      type: string
                    type:
                      description: Which aspect this condition describes.
                      type: string
                  type: object
                type: array
              configVersion:
                description: The node's current and desired configs.
                properties:
                  current:
                    description: The rendered config that the host has.
                    type: string
                  desired:
                    description: The rendered config that the host is to run.
                    type: string
                type: object
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
            type: object
            x-kubernetes-preserve-unknown-fields: true
        title: MachineConfigNode
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: kubeletconfigs.machineconfiguration.openshift.io
spec:
  group: machineconfiguration.openshift.io
  names:
    kind: KubeletConfig
    plural: kubeletconfigs
    singular: kubeletconfig
  scope: Cluster
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        description: >-
          Settings for the kubelets of the selected pools. Each KubeletConfig becomes one
          drop-in file in the kubelet's config directory. If two set the same field, the
          one whose name sorts last wins.
        properties:
          spec:
            description: The kubelet settings, and the pools that get them.
            properties:
              autoSizingReserved:
                description: >-
                  If true, the host is asked to calculate systemReserved itself. This works only
                  on a host that reads /etc/node-sizing-enabled.env.
                nullable: true
                type: boolean
              kubeletConfig:
                description: >-
                  Fields of the kubelet's own KubeletConfiguration, version v1beta1, such as
                  maxPods.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              logLevel:
                description: The verbosity of the kubelet's log, from 0 to 10.
                format: int32
                nullable: true
                type: integer
              machineConfigPoolSelector:
                description: Selects MachineConfigPools by their labels. It must select at least one.
                properties:
                  matchExpressions:
                    description: Further requirements on the object's labels.
                    items:
                      description: A requirement on one label.
                      properties:
                        key:
                          description: The key of the label.
                          type: string
                        operator:
                          description: "How the label is tested: In, NotIn, Exists or DoesNotExist."
                          type: string
                        values:
                          description: >-
                            The values to compare with. In and NotIn need at least one. Exists and
                            DoesNotExist take none.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: Labels that the object must have, with exactly these values.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              tlsSecurityProfile:
                description: The TLS versions and ciphers that the kubelet's server offers.
                nullable: true
                properties:
                  custom:
                    description: The versions and ciphers to use if the type is Custom.
                    nullable: true
                    properties:
                      ciphers:
                        description: The ciphers by their OpenSSL names, such as ECDHE-RSA-AES128-GCM-SHA256.
                        items:
                          type: string
                        type: array
                      minTLSVersion:
                        description: The oldest TLS version to accept, from VersionTLS10 to VersionTLS13.
                        type: string
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  type:
                    description: "The profile: Old (TLS 1.0 and later), Intermediate (TLS 1.2 and later), Modern (TLS 1.3) or Custom. The default is Intermediate."
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
            type: object
          status:
            description: Whether the controller could generate MachineConfigs from this object.
            nullable: true
            properties:
              conditions:
                description: >-
                  The most recent results, oldest first. The last entry is the current result,
                  and its type is Success or Failure.
                items:
                  description: One aspect of the object's current state.
                  properties:
                    lastTransitionTime:
                      description: When the status last changed. A new reason or message does not change this time.
                      format: date-time
                      nullable: true
                      type: string
                    message:
                      description: The cause of the status, as text for people to read.
                      type: string
                    reason:
                      description: The cause of the status, as one word for programs to read.
                      type: string
                    status:
                      description: True, False or Unknown.
                      type: string
                    type:
                      description: Which aspect this condition describes.
                      type: string
                  type: object
                type: array
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
            type: object
        title: KubeletConfig
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: containerruntimeconfigs.machineconfiguration.openshift.io
spec:
  group: machineconfiguration.openshift.io
  names:
    kind: ContainerRuntimeConfig
    plural: containerruntimeconfigs
    shortNames:
    - ctrcfg
    singular: containerruntimeconfig
  scope: Cluster
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        description: >-
          Settings for CRI-O on the nodes of the selected pools. Each setting becomes a
          drop-in file in /etc/crio/crio.conf.d. If two objects have the same setting, the
          one that reached the pool last wins.
        properties:
          spec:
            description: The CRI-O settings, and the pools that get them.
            properties:
              containerRuntimeConfig:
                description: The settings for CRI-O.
                properties:
                  defaultRuntime:
                    description: "The OCI runtime that containers use by default: crun or runc."
                    type: string
                  logLevel:
                    description: "The level of CRI-O's log: fatal, panic, error, warn, info, debug or trace."
                    type: string
                  logSizeMax:
                    description: >-
                      The maximum size of one container's log, such as 50Mi. Write more than 8Ki, or
                      a negative number for no limit.
                    nullable: true
                    x-kubernetes-int-or-string: true
                  overlaySize:
                    description: >-
                      The maximum that one container may write to its own layer, such as 10G. The
                      file system must support quotas.
                    nullable: true
                    x-kubernetes-int-or-string: true
                  pidsLimit:
                    description: >-
                      The maximum number of processes in one container. Write 20 or more, or 0 for
                      CRI-O's own default.
                    format: int64
                    nullable: true
                    type: integer
                type: object
                x-kubernetes-preserve-unknown-fields: true
              machineConfigPoolSelector:
                description: Selects MachineConfigPools by their labels. It must select at least one.
                properties:
                  matchExpressions:
                    description: Further requirements on the object's labels.
                    items:
                      description: A requirement on one label.
                      properties:
                        key:
                          description: The key of the label.
                          type: string
                        operator:
                          description: "How the label is tested: In, NotIn, Exists or DoesNotExist."
                          type: string
                        values:
                          description: >-
                            The values to compare with. In and NotIn need at least one. Exists and
                            DoesNotExist take none.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: Labels that the object must have, with exactly these values.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
            type: object
          status:
            description: Whether the controller could generate MachineConfigs from this object.
            nullable: true
            properties:
              conditions:
                description: >-
                  The most recent results, oldest first. The last entry is the current result,
                  and its type is Success or Failure.
                items:
                  description: One aspect of the object's current state.
                  properties:
                    lastTransitionTime:
                      description: When the status last changed. A new reason or message does not change this time.
                      format: date-time
                      nullable: true
                      type: string
                    message:
                      description: The cause of the status, as text for people to read.
                      type: string
                    reason:
                      description: The cause of the status, as one word for programs to read.
                      type: string
                    status:
                      description: True, False or Unknown.
                      type: string
                    type:
                      description: Which aspect this condition describes.
                      type: string
                  type: object
                type: array
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
            type: object
        title: ContainerRuntimeConfig
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterversions.config.openshift.io
spec:
  group: config.openshift.io
  names:
    kind: ClusterVersion
    plural: clusterversions
    singular: clusterversion
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.history[?(@.state=="Completed")].version
      name: Version
      type: string
    - jsonPath: .status.conditions[?(@.type=="Available")].status
      name: Available
      type: string
    - jsonPath: .status.conditions[?(@.type=="Progressing")].status
      name: Progressing
      type: string
    - jsonPath: .status.conditions[?(@.type=="Progressing")].lastTransitionTime
      name: Since
      type: date
    - jsonPath: .status.conditions[?(@.type=="Progressing")].message
      name: Status
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: >-
          The release that the cluster runs, its earlier releases, and any request for
          another. Only the ClusterVersion named version is used, and only while the operator
          runs with --manage-cluster-version.
        properties:
          spec:
            description: The release that the administrator asks for, and where to look for updates.
            properties:
              channel:
                description: The channel of the update graph to follow.
                type: string
              clusterID:
                description: A random UUID that identifies this cluster to the server of the update graph.
                type: string
              desiredUpdate:
                description: >-
                  The release to move to. Nothing changes until the operator accepts the request.
                  Removing the request after that does not undo the update.
                nullable: true
                properties:
                  architecture:
                    description: >-
                      Set this to Multi to ask for the multi-architecture image of the current
                      version.
                    enum:
                    - Multi
                    - ""
                    type: string
                  force:
                    description: >-
                      If true, the release is accepted even if its signature or a precondition fails,
                      or its image is named by tag.
                    type: boolean
                  image:
                    description: The pull spec of the release image, which must name it by digest.
                    type: string
                  version:
                    description: >-
                      The version to move to. Without an image, it must be one of
                      status.availableUpdates. With an image, it must be the version that the image contains.
                    type: string
                type: object
                x-kubernetes-validations:
                - message: cannot set both Architecture and Image
                  rule: "!has(self.architecture) || self.architecture == '' || !has(self.image) || self.image == ''"
                - message: Version must be set if Architecture is set
                  rule: "!has(self.architecture) || self.architecture == '' || has(self.version) && self.version != ''"
              overrides:
                description: >-
                  Objects of the release that the operator must leave alone. While there are any,
                  minor and major upgrades are refused.
                items:
                  description: Names one object of the release.
                  properties:
                    group:
                      description: The API group of the object. It is empty for the core group.
                      type: string
                    kind:
                      description: The kind of the object.
                      type: string
                    name:
                      description: The name of the object.
                      type: string
                    namespace:
                      description: The namespace of the object. It is empty for a cluster-scoped object.
                      type: string
                    unmanaged:
                      description: If true, the operator stops applying the object.
                      type: boolean
                  type: object
                type: array
              upstream:
                description: The URL of the update graph. If it is empty, no updates are listed.
                type: string
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            description: >-
              The releases that the operator has accepted, and how far it has applied the
              latest.
            nullable: true
            properties:
              availableUpdates:
                description: >-
                  The updates that the update graph recommends for this cluster, highest version
                  first.
                items:
                  description: A version, and the image that contains it.
                  properties:
                    architecture:
                      description: This is Multi if the image supports several architectures.
                      type: string
                    channels:
                      description: The channels that contain the release.
                      items:
                        type: string
                      type: array
                    image:
                      description: The pull spec of the release image.
                      type: string
                    url:
                      description: The URL of a page that describes the release.
                      type: string
                    version:
                      description: The semantic version of the release.
                      type: string
                  type: object
                nullable: true
                type: array
              conditionalUpdates:
                description: The updates that the update graph lists with known risks, highest version first.
                items:
                  description: An update that has known risks.
                  properties:
                    conditions:
                      description: >-
                        The condition Recommended. It is False if a risk applies to this cluster, and
                        Unknown if a risk cannot be evaluated.
                      items:
                        description: One aspect of the object's current state.
                        properties:
                          lastTransitionTime:
                            description: When the status last changed. A new reason or message does not change this time.
                            format: date-time
                            nullable: true
                            type: string
                          message:
                            description: The cause of the status, as text for people to read.
                            type: string
                          reason:
                            description: The cause of the status, as one word for programs to read.
                            type: string
                          status:
                            description: True, False or Unknown.
                            type: string
                          type:
                            description: Which aspect this condition describes.
                            type: string
                        type: object
                      type: array
                    release:
                      description: The release that the update leads to.
                      properties:
                        architecture:
                          description: This is Multi if the image supports several architectures.
                          type: string
                        channels:
                          description: The channels that contain the release.
                          items:
                            type: string
                          type: array
                        image:
                          description: The pull spec of the release image.
                          type: string
                        url:
                          description: The URL of a page that describes the release.
                          type: string
                        version:
                          description: The semantic version of the release.
                          type: string
                      type: object
                    risks:
                      description: What may go wrong in the update.
                      items:
                        description: Something that may go wrong in an update.
                        properties:
                          matchingRules:
                            description: >-
                              Rules that tell which clusters have the risk. The first rule that can be
                              evaluated decides.
                            items:
                              description: A rule that tells whether a cluster has a risk.
                              properties:
                                promql:
                                  description: The query, if the type is PromQL.
                                  nullable: true
                                  properties:
                                    promql:
                                      description: A query that returns 1 in a cluster that has the risk, and 0 in any other.
                                      type: string
                                  type: object
                                type:
                                  description: "The type of the rule: Always or PromQL. PromQL rules are listed, but never evaluated."
                                  type: string
                              type: object
                            type: array
                          message:
                            description: A description of the risk.
                            type: string
                          name:
                            description: A short name for the risk.
                            type: string
                          url:
                            description: The URL of a page with more about the risk.
                            type: string
                        type: object
                      type: array
                  type: object
                type: array
              conditions:
                description: >-
                  The conditions Available, Progressing, Failing, ReleaseAccepted and
                  RetrievedUpdates. Upgradeable and Invalid appear only when they have a problem to report.
                items:
                  description: One aspect of the object's current state.
                  properties:
                    lastTransitionTime:
                      description: When the status last changed. A new reason or message does not change this time.
                      format: date-time
                      nullable: true
                      type: string
                    message:
                      description: The cause of the status, as text for people to read.
                      type: string
                    reason:
                      description: The cause of the status, as one word for programs to read.
                      type: string
                    status:
                      description: True, False or Unknown.
                      type: string
                    type:
                      description: Which aspect this condition describes.
                      type: string
                  type: object
                type: array
              desired:
                description: >-
                  The release that was accepted last. This is the release that the operator
                  applies.
                properties:
                  architecture:
                    description: This is Multi if the image supports several architectures.
                    type: string
                  channels:
                    description: The channels that contain the release.
                    items:
                      type: string
                    type: array
                  image:
                    description: The pull spec of the release image.
                    type: string
                  url:
                    description: The URL of a page that describes the release.
                    type: string
                  version:
                    description: The semantic version of the release.
                    type: string
                type: object
              history:
                description: >-
                  The accepted releases, newest first. Beyond 100 entries the least informative
                  are dropped, but never the release that was installed first.
                items:
                  description: One release that was accepted.
                  properties:
                    acceptedRisks:
                      description: >-
                        The warnings that applied when the release was accepted, and any failures that
                        force overrode.
                      type: string
                    completionTime:
                      description: When the release was completed, or when another release replaced it.
                      format: date-time
                      nullable: true
                      type: string
                    image:
                      description: The pull spec of the release image.
                      type: string
                    startedTime:
                      description: When the release was accepted.
                      format: date-time
                      nullable: true
                      type: string
                    state:
                      description: >-
                        This is Completed once the whole release has been applied and is healthy, and
                        Partial otherwise.
                      type: string
                    verified:
                      description: Whether the signature of the release was checked and found valid.
                      type: boolean
                    version:
                      description: The version of the release.
                      type: string
                  type: object
                type: array
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
              versionHash:
                description: A hash of the files of the desired release.
                type: string
            type: object
            x-kubernetes-preserve-unknown-fields: true
        title: ClusterVersion
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: rolloutpolicies.mco-rs.dev
spec:
  group: mco-rs.dev
  names:
    kind: RolloutPolicy
    plural: rolloutpolicies
    singular: rolloutpolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.until
      name: Until
      type: string
    - jsonPath: .status.message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Canaries, maintenance windows, health gates, automatic rollback, reboots and
          patching for the MachineConfigPool of the same name.
        properties:
          spec:
            description: >-
              What a rollout must wait for, and what happens when a node fails. The pool's
              maxUnavailable always applies as well.
            properties:
              canary:
                description: The canaries are nodes that take each new config before all the others.
                nullable: true
                properties:
                  nodes:
                    default: 1
                    description: The number of canaries. There are fewer if fewer nodes can be updated.
                    format: int32
                    minimum: 1.0
                    type: integer
                  selector:
                    description: Selects the nodes that may be canaries. Without a selector, any node may be one.
                    nullable: true
                    properties:
                      matchExpressions:
                        description: Further requirements on the object's labels.
                        items:
                          description: A requirement on one label.
                          properties:
                            key:
                              description: The key of the label.
                              type: string
                            operator:
                              description: "How the label is tested: In, NotIn, Exists or DoesNotExist."
                              type: string
                            values:
                              description: >-
                                The values to compare with. In and NotIn need at least one. Exists and
                                DoesNotExist take none.
                              items:
                                type: string
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: Labels that the object must have, with exactly these values.
                        type: object
                    type: object
                    x-kubernetes-map-type: atomic
                  soak:
                    default: 10m
                    description: >-
                      How long all the canaries must stay healthy, without interruption, before the
                      other nodes start.
                    pattern: ^([0-9]+(\.[0-9]+)?(h|ms|m|s))+$
                    type: string
                type: object
              drain:
                description: How long a drain may take, and what it waits for besides its pods.
                nullable: true
                properties:
                  afterTimeout:
                    default: Fail
                    description: >-
                      What happens after the timeout. With Fail, the node counts as failed. With
                      Proceed, the node updates with its remaining pods still on it, whatever their
                      PodDisruptionBudgets say.
                    enum:
                    - Fail
                    - Proceed
                    type: string
                  leaveLoadBalancers:
                    description: >-
                      How long before its first eviction a node is excluded from external load
                      balancers, such as 30s, up to 20m. It stays excluded until it is uncordoned. By default
                      it is not excluded.
                    nullable: true
                    pattern: ^([0-9]+(\.[0-9]+)?(h|ms|m|s))+$
                    type: string
                  timeout:
                    description: >-
                      How long a drain may take, counted from its first eviction. Without a timeout,
                      a node is degraded after an hour of draining.
                    pattern: ^([0-9]+(\.[0-9]+)?(h|ms|m|s))+$
                    type: string
                  volumeDetachTimeout:
                    description: >-
                      How long a drain waits for the volumes of the evicted pods to detach, up to
                      20m. The default is 2m, and 0s turns the wait off.
                    nullable: true
                    pattern: ^([0-9]+(\.[0-9]+)?(h|ms|m|s))+$
                    type: string
                type: object
              freezes:
                description: Periods in which no node may start, even inside a window.
                items:
                  description: A period in which no node may start.
                  properties:
                    from:
                      description: >-
                        The first day of the freeze, such as 2027-12-20, or the time at which it
                        starts, such as 2027-12-20T16:00.
                      pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}(T[0-9]{2}:[0-9]{2})?$
                      type: string
                    reason:
                      description: The reason for the freeze, which is shown in the status.
                      type: string
                    until:
                      description: >-
                        The last day of the freeze, which is itself frozen, or the time at which the
                        freeze ends.
                      pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}(T[0-9]{2}:[0-9]{2})?$
                      type: string
                  required:
                  - from
                  - until
                  type: object
                maxItems: 200
                type: array
              gates:
                description: >-
                  Health gates, which must all be open before each node starts. A gate that
                  cannot be evaluated counts as closed.
                items:
                  description: A health gate. Set exactly one of pods, object and prometheus.
                  properties:
                    name:
                      description: The name under which the gate appears in the status.
                      maxLength: 63
                      minLength: 1
                      type: string
                    object:
                      description: >-
                        Makes a gate that is open while a condition or a field of an object has a given
                        value. A status that describes an earlier generation of the object does not
                        count. A ClusterRole with the label mco-rs.dev/aggregate-to-gates=true must allow the
                        controller to get the object.
                      nullable: true
                      properties:
                        apiVersion:
                          description: The API version of the object, such as ceph.rook.io/v1.
                          type: string
                        condition:
                          description: The type of the condition to check in the object's status.conditions.
                          nullable: true
                          type: string
                        equals:
                          default: "True"
                          description: The value that the condition's status, or the field, must have.
                          type: string
                        field:
                          description: The path of the field to check, with dots, such as status.ceph.health.
                          nullable: true
                          type: string
                        kind:
                          description: The kind of the object.
                          type: string
                        name:
                          description: The name of the object.
                          type: string
                        namespace:
                          description: The namespace of the object, if it has one.
                          type: string
                      required:
                      - apiVersion
                      - kind
                      - name
                      type: object
                      x-kubernetes-validations:
                      - message: set exactly one of condition and field
                        rule: has(self.condition) != has(self.field)
                    pods:
                      description: Makes a gate that is open while the selected pods are Ready.
                      nullable: true
                      properties:
                        minReady:
                          default: 1
                          description: >-
                            The minimum number of Ready pods, so that a missing pod closes the gate. A
                            selected pod that is not Ready closes the gate even if this minimum is met.
                          format: int32
                          minimum: 0.0
                          type: integer
                        namespace:
                          description: The namespace of the pods. Without one, pods in all namespaces count.
                          type: string
                        selector:
                          description: Selects the pods by their labels.
                          properties:
                            matchExpressions:
                              description: Further requirements on the object's labels.
                              items:
                                description: A requirement on one label.
                                properties:
                                  key:
                                    description: The key of the label.
                                    type: string
                                  operator:
                                    description: "How the label is tested: In, NotIn, Exists or DoesNotExist."
                                    type: string
                                  values:
                                    description: >-
                                      The values to compare with. In and NotIn need at least one. Exists and
                                      DoesNotExist take none.
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: Labels that the object must have, with exactly these values.
                              type: object
                          type: object
                          x-kubernetes-map-type: atomic
                      required:
                      - selector
                      type: object
                    prometheus:
                      description: Makes a gate that is open while a Prometheus query returns nothing.
                      nullable: true
                      properties:
                        caConfigMap:
                          description: >-
                            A ConfigMap that holds the certificate authorities for an https server, in PEM
                            format and by default under the key ca.crt. Without one, the controller's usual
                            authorities are trusted.
                          nullable: true
                          properties:
                            key:
                              description: The key in the object's data, if it is not the default one.
                              nullable: true
                              pattern: ^[-._a-zA-Z0-9]+$
                              type: string
                            name:
                              description: The name of the object, which must be in the controller's namespace.
                              minLength: 1
                              type: string
                          required:
                          - name
                          type: object
                        query:
                          description: An instant query, such as ALERTS{severity="critical"}.
                          minLength: 1
                          type: string
                        timeout:
                          description: How long the query may take, up to 2m. The default is 30s.
                          nullable: true
                          pattern: ^([0-9]+(\.[0-9]+)?(h|ms|m|s))+$
                          type: string
                        tokenSecret:
                          description: >-
                            A Secret that holds a bearer token for the server, by default under the key
                            token. The Secret's annotation mco-rs.dev/gate-url must equal this gate's url, and a
                            Role must allow the controller to get the Secret.
                          nullable: true
                          properties:
                            key:
                              description: The key in the object's data, if it is not the default one.
                              nullable: true
                              pattern: ^[-._a-zA-Z0-9]+$
                              type: string
                            name:
                              description: The name of the object, which must be in the controller's namespace.
                              minLength: 1
                              type: string
                          required:
                          - name
                          type: object
                        url:
                          description: The URL of the server, such as http://prometheus.monitoring.svc:9090.
                          pattern: ^https?://
                          type: string
                      required:
                      - query
                      - url
                      type: object
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: set exactly one of pods, object and prometheus
                    rule: "[has(self.pods), has(self.object), has(self.prometheus)].exists_one(set, set)"
                maxItems: 20
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              nodeTimeout:
                default: 30m
                description: >-
                  How long a node has after its drain to finish its update and be Ready. A node
                  that takes longer has failed.
                pattern: ^([0-9]+(\.[0-9]+)?(h|ms|m|s))+$
                type: string
              onFailure:
                default: Halt
                description: >-
                  What happens when a node fails. With Halt, no other node starts. With Rollback,
                  the pool goes back to its last good config.
                enum:
                - Halt
                - Rollback
                type: string
              order:
                description: >-
                  Which nodes update first. To keep a node out of rollouts, give it the label
                  mco-rs.dev/hold=true.
                properties:
                  byLabel:
                    description: "The key of a node label. Nodes start in the order of its values: whole numbers first, then other text, and last the nodes without the label."
                    nullable: true
                    type: string
                  oneZoneAtATime:
                    description: >-
                      If true, no node starts while a node in another zone is updating, has failed,
                      or has not come back.
                    type: boolean
                type: object
              patching:
                description: >-
                  Regular rounds in which the nodes install updates with apt or dnf. By default
                  there are none.
                nullable: true
                properties:
                  every:
                    default: 168h
                    description: >-
                      The time from the beginning of one round to the beginning of the next, such as
                      168h. The first round is due at once.
                    pattern: ^([0-9]+(\.[0-9]+)?(h|ms|m|s))+$
                    type: string
                  exclude:
                    description: Packages that are never patched, such as nvidia-*.
                    items:
                      maxLength: 100
                      pattern: ^[a-zA-Z0-9*][-a-zA-Z0-9_.+*]*$
                      type: string
                    maxItems: 100
                    type: array
                  include:
                    description: >-
                      Packages that are patched although they are held, or belong to the kubelet or
                      the container runtime. A * in a name stands for any text. A version that a
                      NodeConfig gives always stays.
                    items:
                      maxLength: 100
                      pattern: ^[a-zA-Z0-9*][-a-zA-Z0-9_.+*]*$
                      type: string
                    maxItems: 100
                    type: array
                  updates:
                    description: >-
                      With Security, nodes install the updates that their distribution marks as
                      security fixes. With All, they install every update.
                    enum:
                    - Security
                    - All
                    type: string
                required:
                - updates
                type: object
              pauseBetweenNodes:
                description: >-
                  How long after one node has finished its turn the next may start, such as 5m.
                  By default there is no pause. A rollback does not pause.
                nullable: true
                pattern: ^([0-9]+(\.[0-9]+)?(h|ms|m|s))+$
                type: string
              reboots:
                description: >-
                  Whether nodes reboot when their operating system asks for it. By default they
                  only report it.
                nullable: true
                properties:
                  whenRequired:
                    description: >-
                      If true, a node whose operating system asks for a reboot takes a turn, in which
                      it is drained and rebooted.
                    type: boolean
                type: object
              timeZone:
                default: UTC
                description: The IANA time zone of the windows and freezes, such as Europe/Berlin.
                type: string
              windows:
                description: >-
                  The times of the week at which nodes may start. Without any windows, nodes may
                  start at any time. An update that is under way finishes after its window closes,
                  and a rollback does not wait for a window.
                items:
                  description: >-
                    A time of the week at which nodes may start, by the wall clock of the policy's
                    time zone.
                  properties:
                    days:
                      description: The days on which the window opens. If no days are listed, it opens every day.
                      items:
                        enum:
                        - Mon
                        - Tue
                        - Wed
                        - Thu
                        - Fri
                        - Sat
                        - Sun
                        type: string
                      type: array
                    end:
                      description: >-
                        The time at which the window closes. If this is not later than start, the
                        window closes on the next day.
                      pattern: ^([01][0-9]|2[0-3]):[0-5][0-9]$
                      type: string
                    start:
                      description: The time at which the window opens, such as 22:00.
                      pattern: ^([01][0-9]|2[0-3]):[0-5][0-9]$
                      type: string
                    weeks:
                      description: "Which of those days in each month the window opens on: 1 to 5 for the first to the fifth, and -1 for the last. With days [Tue] and weeks [2], it opens on the second Tuesday. If no weeks are listed, it opens every week."
                      items:
                        format: int32
                        maximum: 5.0
                        minimum: -1.0
                        type: integer
                      maxItems: 6
                      type: array
                  required:
                  - end
                  - start
                  type: object
                maxItems: 50
                type: array
            type: object
          status:
            description: What the pool is waiting for, and how far its rollout has come.
            nullable: true
            properties:
              message:
                description: The state of the rollout, as text for people to read.
                type: string
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
              rollout:
                description: The controller's record of the latest rollout.
                properties:
                  canaries:
                    description: The nodes that were chosen as canaries.
                    items:
                      type: string
                    type: array
                  finished:
                    description: >-
                      Whether every node that can be updated has been updated. After that, a failure
                      causes no rollback.
                    type: boolean
                  lastGood:
                    description: >-
                      The last rendered config that was rolled out in full. A rollback leads to this
                      config.
                    type: string
                  soaked:
                    description: >-
                      Whether the canaries have stayed healthy for spec.canary.soak, so that the
                      other nodes may start.
                    type: boolean
                  soakingSince:
                    description: The time since which all the canaries have been healthy.
                    format: date-time
                    nullable: true
                    type: string
                  started:
                    description: When the rollout began.
                    format: date-time
                    nullable: true
                    type: string
                  target:
                    description: The rendered config that the rollout leads to.
                    type: string
                type: object
              state:
                description: >-
                  The state of the rollout in one word, such as Soaking, OutsideWindow,
                  GateClosed, Halted or Done.
                type: string
              until:
                description: When the current wait ends, if it ends at a known time.
                format: date-time
                nullable: true
                type: string
            type: object
        title: RolloutPolicy
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodeconfigs.mco-rs.dev
spec:
  group: mco-rs.dev
  names:
    kind: NodeConfig
    plural: nodeconfigs
    singular: nodeconfig
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.pools
      name: Pools
      type: string
    - jsonPath: .status.conditions[?(@.type=="Accepted")].status
      name: Accepted
      type: string
    - jsonPath: .status.conditions[?(@.type=="Applied")].status
      name: Applied
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Applied")].message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Files, units, packages, kernel settings, certificate authorities, registry
          mirrors and users for the nodes of some pools. It rolls out within each pool's budget
          and behind its canary. Two NodeConfigs may not set one thing differently.
          Preview a change with kubectl mco plan -f FILE.
        properties:
          spec:
            description: >-
              What the nodes of some pools get. Each change costs a node the cheapest action
              that makes it true, and whatever you remove is taken back.
            properties:
              checks:
                description: >-
                  Commands that must succeed on a node after each of its updates. If one does
                  not, the node undoes the update and fails, which stops a rollout at its canary.
                items:
                  description: A command that shows whether a node works.
                  properties:
                    command:
                      description: >-
                        The program and its arguments, such as [getent, hosts, example.com]. It runs on
                        the host as root, and without a shell. The exit status 0 is a pass.
                      items:
                        type: string
                      maxItems: 100
                      minItems: 1
                      type: array
                    name:
                      description: A name of your choice, which a failure quotes.
                      maxLength: 63
                      pattern: ^[a-zA-Z0-9][-a-zA-Z0-9_.]*$
                      type: string
                    timeout:
                      description: >-
                        How long the check has to pass, such as 30s. Until then it is repeated every
                        second. The default is 10s, and the most is 10m.
                      nullable: true
                      pattern: ^([0-9]+(\.[0-9]+)?(h|ms|m|s))+$
                      type: string
                  required:
                  - command
                  - name
                  type: object
                maxItems: 50
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              files:
                description: >-
                  Files, directories, links, and blocks of lines in files that others own. Each
                  has a path and exactly one of text, base64, template, configMapKeyRef,
                  secretKeyRef, block, directory and link. Whatever was at the path comes back when the entry
                  is removed.
                items:
                  description: A file, a directory, a link, or a block of lines in a file.
                  properties:
                    base64:
                      description: The file's contents in base64, for a file that is not text.
                      nullable: true
                      type: string
                    block:
                      description: >-
                        Lines to keep in a file that others own, such as /etc/hosts. They stand between
                        two comment lines at its end, and the rest of the file is left alone. A missing
                        file is created.
                      nullable: true
                      type: string
                    commentPrefix:
                      description: "What begins a comment in the file of a block. The default is #."
                      maxLength: 10
                      minLength: 1
                      nullable: true
                      type: string
                    configMapKeyRef:
                      description: >-
                        The file's contents come from this key of a ConfigMap. A change to it is rolled
                        out.
                      nullable: true
                      properties:
                        key:
                          description: The key in the object's data.
                          maxLength: 253
                          pattern: ^[-._a-zA-Z0-9]+$
                          type: string
                        name:
                          description: >-
                            The name of the object, which must be in the controller's namespace. By default
                            that is machine-config-system.
                          maxLength: 253
                          minLength: 1
                          type: string
                      required:
                      - key
                      - name
                      type: object
                    directory:
                      description: If true, the path is a directory.
                      type: boolean
                    group:
                      description: The group that owns the path, by name or by number. The default is root.
                      nullable: true
                      x-kubernetes-int-or-string: true
                    link:
                      description: The path is a symbolic link to this target.
                      minLength: 1
                      nullable: true
                      type: string
                    mode:
                      description: >-
                        The permissions in octal, such as "0640". The default is 0644, or 0600 for a
                        file from a Secret, or 0755 for a directory.
                      maximum: 511.0
                      minimum: 0.0
                      nullable: true
                      pattern: ^0?[0-7]{3}$
                      x-kubernetes-int-or-string: true
                    onChange:
                      description: >-
                        What a node does when the entry is added, changed or removed. Without this, the
                        cluster's nodeDisruptionPolicy decides, and if no rule covers the path, the file
                        is only written. An empty onChange means that the file is only written.
                      nullable: true
                      properties:
                        daemonReload:
                          description: >-
                            If true, systemd reads its unit files again. It does so anyway before a reload
                            or a restart.
                          type: boolean
                        drain:
                          description: If true, the node's pods are evicted before the change is written.
                          type: boolean
                        reboot:
                          description: If true, the node is drained and rebooted.
                          type: boolean
                        reload:
                          description: The units to reload, by their full names, such as nginx.service.
                          items:
                            maxLength: 253
                            pattern: >-
                              ^[-a-zA-Z0-9:_.@\\]+\.(service|socket|device|mount|automount|swap|target|path|timer|slice|scope)$
                            type: string
                          maxItems: 20
                          type: array
                        restart:
                          description: The units to restart, by their full names, such as chrony.service.
                          items:
                            maxLength: 253
                            pattern: >-
                              ^[-a-zA-Z0-9:_.@\\]+\.(service|socket|device|mount|automount|swap|target|path|timer|slice|scope)$
                            type: string
                          maxItems: 20
                          type: array
                      type: object
                    owner:
                      description: The user that owns the path, by name or by number. The default is root.
                      nullable: true
                      x-kubernetes-int-or-string: true
                    path:
                      description: The absolute path on the host. Missing directories above it are created.
                      maxLength: 4095
                      pattern: ^(/[^/]+)+$
                      type: string
                    secretKeyRef:
                      description: >-
                        The file's contents come from this key of a Secret. Only the nodes of the pools
                        can read them. A change to the Secret is rolled out, and a rollback brings the
                        old value back.
                      nullable: true
                      properties:
                        key:
                          description: The key in the object's data.
                          maxLength: 253
                          pattern: ^[-._a-zA-Z0-9]+$
                          type: string
                        name:
                          description: >-
                            The name of the object, which must be in the controller's namespace. By default
                            that is machine-config-system.
                          maxLength: 253
                          minLength: 1
                          type: string
                      required:
                      - key
                      - name
                      type: object
                    template:
                      description: >-
                        The file's contents as a Jinja template, such as "{{ node.labels.rack }}". It
                        sees node.name, node.labels, node.annotations, node.addresses, host.os.id,
                        host.os.version, host.os.name, host.architecture, host.distribution and host.runtime. A
                        value that a node lacks fails that node, unless the filter default gives one. A
                        node whose output changes takes a turn.
                      maxLength: 65536
                      nullable: true
                      type: string
                    text:
                      description: The file's contents, exactly as they are written here.
                      nullable: true
                      type: string
                  required:
                  - path
                  type: object
                  x-kubernetes-validations:
                  - message: >-
                      give exactly one of text, base64, template, configMapKeyRef, secretKeyRef,
                      block, directory and link
                    rule: "[has(self.text), has(self.base64), has(self.template), has(self.configMapKeyRef), has(self.secretKeyRef), has(self.block), has(self.directory) && self.directory, has(self.link)].exists_one(given, given)"
                  - message: >-
                      a block leaves the mode and the owner of its file alone; remove mode, owner and
                      group
                    rule: "!has(self.block) || !(has(self.mode) || has(self.owner) || has(self.group))"
                maxItems: 2000
                type: array
                x-kubernetes-list-map-keys:
                - path
                x-kubernetes-list-type: map
              hooks:
                description: >-
                  Commands that a node runs at certain points of each turn, whether that is for a
                  config, a reboot or patches.
                nullable: true
                properties:
                  afterUpdate:
                    description: >-
                      These run when the update has passed its checks, before the node gets pods
                      again. If one fails, the node undoes the update and fails.
                    items:
                      description: >-
                        A command that is a part of each turn. It may be run again after a crash, so it
                        must be safe to repeat.
                      properties:
                        command:
                          description: >-
                            The program and its arguments, such as [/usr/local/bin/flush, --all]. It runs
                            on the host as root, and without a shell. Any exit status but 0 is a failure.
                          items:
                            type: string
                          maxItems: 100
                          minItems: 1
                          type: array
                        name:
                          description: A name of your choice, which a failure quotes.
                          maxLength: 63
                          pattern: ^[a-zA-Z0-9][-a-zA-Z0-9_.]*$
                          type: string
                        timeout:
                          description: >-
                            How long the command may take before it is killed and counts as failed, such as
                            5m. The default is 1m, and the most is 1h.
                          nullable: true
                          pattern: ^([0-9]+(\.[0-9]+)?(h|ms|m|s))+$
                          type: string
                      required:
                      - command
                      - name
                      type: object
                    maxItems: 20
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  beforeDrain:
                    description: >-
                      These run before a node is drained. While one fails, the node keeps its pods,
                      says why, and tries again.
                    items:
                      description: >-
                        A command that is a part of each turn. It may be run again after a crash, so it
                        must be safe to repeat.
                      properties:
                        command:
                          description: >-
                            The program and its arguments, such as [/usr/local/bin/flush, --all]. It runs
                            on the host as root, and without a shell. Any exit status but 0 is a failure.
                          items:
                            type: string
                          maxItems: 100
                          minItems: 1
                          type: array
                        name:
                          description: A name of your choice, which a failure quotes.
                          maxLength: 63
                          pattern: ^[a-zA-Z0-9][-a-zA-Z0-9_.]*$
                          type: string
                        timeout:
                          description: >-
                            How long the command may take before it is killed and counts as failed, such as
                            5m. The default is 1m, and the most is 1h.
                          nullable: true
                          pattern: ^([0-9]+(\.[0-9]+)?(h|ms|m|s))+$
                          type: string
                      required:
                      - command
                      - name
                      type: object
                    maxItems: 20
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  beforeReboot:
                    description: >-
                      These run on the drained node, just before its reboot. If one fails, the node
                      undoes the update and fails.
                    items:
                      description: >-
                        A command that is a part of each turn. It may be run again after a crash, so it
                        must be safe to repeat.
                      properties:
                        command:
                          description: >-
                            The program and its arguments, such as [/usr/local/bin/flush, --all]. It runs
                            on the host as root, and without a shell. Any exit status but 0 is a failure.
                          items:
                            type: string
                          maxItems: 100
                          minItems: 1
                          type: array
                        name:
                          description: A name of your choice, which a failure quotes.
                          maxLength: 63
                          pattern: ^[a-zA-Z0-9][-a-zA-Z0-9_.]*$
                          type: string
                        timeout:
                          description: >-
                            How long the command may take before it is killed and counts as failed, such as
                            5m. The default is 1m, and the most is 1h.
                          nullable: true
                          pattern: ^([0-9]+(\.[0-9]+)?(h|ms|m|s))+$
                          type: string
                      required:
                      - command
                      - name
                      type: object
                    maxItems: 20
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                type: object
              kernelArguments:
                description: >-
                  Arguments for the kernel's command line, such as nosmt. A change drains and
                  reboots each node.
                items:
                  minLength: 1
                  type: string
                maxItems: 200
                type: array
              kernelModules:
                description: >-
                  Kernel modules by name, such as br_netfilter. Each is loaded at once and at
                  every boot.
                items:
                  maxLength: 55
                  pattern: ^[a-zA-Z0-9][-a-zA-Z0-9_.]*$
                  type: string
                maxItems: 200
                type: array
                x-kubernetes-list-type: set
              packages:
                description: >-
                  Packages, which apt or dnf installs from the host's repositories. A file of
                  this config may add a repository. A package that is removed here leaves the host,
                  unless the host had it before or another package depends on it. A node reboots only
                  if its operating system then asks for it.
                items:
                  description: A package of the host's distribution.
                  properties:
                    name:
                      description: The package's name, such as nfs-common.
                      maxLength: 100
                      pattern: ^[a-zA-Z0-9][-a-zA-Z0-9_.+]*$
                      type: string
                    version:
                      description: >-
                        The version as the package manager writes it, such as "2.1.8-1". It is
                        installed and held. Without it, any version will do, and patching may upgrade the package.
                      maxLength: 100
                      nullable: true
                      pattern: ^[a-zA-Z0-9][-a-zA-Z0-9_.+~:^]*$
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 500
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              pools:
                description: >-
                  The roles of the pools that get this config, such as worker and master. A
                  custom pool has the role of its own name, and also gets everything for worker.
                items:
                  maxLength: 63
                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                  type: string
                maxItems: 100
                minItems: 1
                type: array
                x-kubernetes-list-type: set
              registryMirrors:
                description: "Mirrors from which the container runtime pulls images. They are written for whatever the host runs: containerd, CRI-O, k3s or RKE2."
                items:
                  description: The mirrors of one registry.
                  properties:
                    mirrors:
                      description: >-
                        The mirrors' URLs, such as https://mirror.example.com. They are tried in this
                        order, and then the registry itself. A path in a URL is put in front of each
                        image's name.
                      items:
                        maxLength: 500
                        pattern: ^https?://.
                        type: string
                      maxItems: 20
                      minItems: 1
                      type: array
                    registry:
                      description: >-
                        The registry as an image's name gives it, such as docker.io or
                        registry.example.com:5000. CRI-O also takes a part of one, such as quay.io/team, and a pattern
                        such as *.example.com.
                      maxLength: 253
                      minLength: 1
                      type: string
                  required:
                  - mirrors
                  - registry
                  type: object
                maxItems: 100
                type: array
                x-kubernetes-list-map-keys:
                - registry
                x-kubernetes-list-type: map
              sysctls:
                additionalProperties:
                  x-kubernetes-int-or-string: true
                description: "Kernel settings by name, such as vm.max_map_count: \"262144\". Each is set at once and at every boot. A setting that is removed gets its earlier value back."
                type: object
              trustedCAs:
                description: >-
                  Certificate authorities that the host trusts. A change runs the distribution's
                  trust tool and restarts the container runtime, whose containers keep running.
                items:
                  description: One or more certificate authorities.
                  properties:
                    configMapKeyRef:
                      description: The certificates come from this key of a ConfigMap, in PEM format.
                      nullable: true
                      properties:
                        key:
                          description: The key in the object's data.
                          maxLength: 253
                          pattern: ^[-._a-zA-Z0-9]+$
                          type: string
                        name:
                          description: >-
                            The name of the object, which must be in the controller's namespace. By default
                            that is machine-config-system.
                          maxLength: 253
                          minLength: 1
                          type: string
                      required:
                      - key
                      - name
                      type: object
                    name:
                      description: A name of your choice, such as corp.
                      maxLength: 63
                      pattern: ^[a-zA-Z0-9][-a-zA-Z0-9_.]*$
                      type: string
                    onChange:
                      description: >-
                        What a node does besides restarting its container runtime, such as restarting
                        another service that reads the authorities only when it starts.
                      nullable: true
                      properties:
                        daemonReload:
                          description: >-
                            If true, systemd reads its unit files again. It does so anyway before a reload
                            or a restart.
                          type: boolean
                        drain:
                          description: If true, the node's pods are evicted before the change is written.
                          type: boolean
                        reboot:
                          description: If true, the node is drained and rebooted.
                          type: boolean
                        reload:
                          description: The units to reload, by their full names, such as nginx.service.
                          items:
                            maxLength: 253
                            pattern: >-
                              ^[-a-zA-Z0-9:_.@\\]+\.(service|socket|device|mount|automount|swap|target|path|timer|slice|scope)$
                            type: string
                          maxItems: 20
                          type: array
                        restart:
                          description: The units to restart, by their full names, such as chrony.service.
                          items:
                            maxLength: 253
                            pattern: >-
                              ^[-a-zA-Z0-9:_.@\\]+\.(service|socket|device|mount|automount|swap|target|path|timer|slice|scope)$
                            type: string
                          maxItems: 20
                          type: array
                      type: object
                    text:
                      description: The certificates in PEM format.
                      nullable: true
                      type: string
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: give exactly one of text and configMapKeyRef
                    rule: has(self.text) != has(self.configMapKeyRef)
                maxItems: 100
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              units:
                description: >-
                  systemd units. After a change systemd is reloaded, a running unit whose text
                  has changed is restarted, and the unit is brought to its state.
                items:
                  description: A systemd unit, which may be one that the host already has.
                  properties:
                    dropins:
                      description: Drop-ins, which change single settings of the unit.
                      items:
                        description: A drop-in of a systemd unit.
                        properties:
                          name:
                            description: The drop-in's file name, such as 10-limits.conf.
                            maxLength: 253
                            pattern: ^[^/]+\.conf$
                            type: string
                          text:
                            description: The drop-in's text. An empty one hides any other drop-in of its name.
                            type: string
                        required:
                        - name
                        - text
                        type: object
                      maxItems: 100
                      type: array
                      x-kubernetes-list-map-keys:
                      - name
                      x-kubernetes-list-type: map
                    enabled:
                      description: >-
                        Whether systemd starts the unit at boot. Without this, the host's own setting
                        stays.
                      nullable: true
                      type: boolean
                    masked:
                      description: >-
                        Whether the unit is masked, so that nothing can start it. Without this, the
                        host's own setting stays.
                      nullable: true
                      type: boolean
                    name:
                      description: The unit's full name, such as iscsid.service.
                      maxLength: 253
                      pattern: >-
                        ^[-a-zA-Z0-9:_.@\\]+\.(service|socket|device|mount|automount|swap|target|path|timer|slice|scope)$
                      type: string
                    onChange:
                      description: >-
                        What a node does after a change to the text, the drop-ins, enabled or masked,
                        instead of restarting the unit if it runs.
                      nullable: true
                      properties:
                        daemonReload:
                          description: >-
                            If true, systemd reads its unit files again. It does so anyway before a reload
                            or a restart.
                          type: boolean
                        drain:
                          description: If true, the node's pods are evicted before the change is written.
                          type: boolean
                        reboot:
                          description: If true, the node is drained and rebooted.
                          type: boolean
                        reload:
                          description: The units to reload, by their full names, such as nginx.service.
                          items:
                            maxLength: 253
                            pattern: >-
                              ^[-a-zA-Z0-9:_.@\\]+\.(service|socket|device|mount|automount|swap|target|path|timer|slice|scope)$
                            type: string
                          maxItems: 20
                          type: array
                        restart:
                          description: The units to restart, by their full names, such as chrony.service.
                          items:
                            maxLength: 253
                            pattern: >-
                              ^[-a-zA-Z0-9:_.@\\]+\.(service|socket|device|mount|automount|swap|target|path|timer|slice|scope)$
                            type: string
                          maxItems: 20
                          type: array
                      type: object
                    state:
                      description: >-
                        Whether the unit must be started or stopped. Without this, it stays as it is.
                        When the state is removed, the unit goes back to the one that it had.
                      enum:
                      - started
                      - stopped
                      - null
                      nullable: true
                      type: string
                    text:
                      description: The text of the unit file. Without it, the host's own unit file stays.
                      nullable: true
                      type: string
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: a masked unit cannot be started; remove masked or state
                    rule: "!(has(self.masked) && self.masked && has(self.state) && self.state == 'started')"
                maxItems: 500
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              users:
                description: >-
                  Users who can log in with SSH keys. A user that the host lacks is created. When
                  it is removed it is locked, and keeps its home. A user that the host already had
                  only gains and loses the groups and the keys.
                items:
                  description: A user of the host.
                  properties:
                    groups:
                      description: Further groups of the user, such as sudo or wheel. The host must have them.
                      items:
                        maxLength: 32
                        pattern: ^[a-zA-Z_][-a-zA-Z0-9_.]*$
                        type: string
                      maxItems: 100
                      type: array
                    name:
                      description: The name with which the user logs in.
                      maxLength: 32
                      pattern: ^[a-zA-Z_][-a-zA-Z0-9_.]*$
                      type: string
                    shell:
                      description: >-
                        The login shell of a user that is created. The default is /bin/bash, or /bin/sh
                        on a host that lacks it.
                      nullable: true
                      pattern: ^(/[^/]+)+$
                      type: string
                    sshKeys:
                      description: >-
                        Public SSH keys, each as one line of authorized_keys. The user's other keys
                        stay.
                      items:
                        minLength: 1
                        type: string
                      maxItems: 200
                      type: array
                    uid:
                      description: >-
                        The number of the user, if it has to be created. By default each host takes its
                        first free one.
                      maximum: 2147483647.0
                      minimum: 1.0
                      type: integer
                  required:
                  - name
                  type: object
                maxItems: 500
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
            required:
            - pools
            type: object
          status:
            description: Whether the config is valid, and whether the nodes have it.
            nullable: true
            properties:
              conditions:
                description: >-
                  Accepted is True if the config is valid and conflicts with no other. While it
                  is False, the config's pools keep what they have. Applied is True once every node
                  of those pools has it.
                items:
                  description: One aspect of the object's current state.
                  properties:
                    lastTransitionTime:
                      description: When the status last changed. A new reason or message does not change this time.
                      format: date-time
                      nullable: true
                      type: string
                    message:
                      description: The cause of the status, as text for people to read.
                      type: string
                    reason:
                      description: The cause of the status, as one word for programs to read.
                      type: string
                    status:
                      description: True, False or Unknown.
                      type: string
                    type:
                      description: Which aspect this condition describes.
                      type: string
                  type: object
                type: array
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
            type: object
        title: NodeConfig
        type: object
    served: true
    storage: true
    subresources:
      status: {}
