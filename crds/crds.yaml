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
          Files, units, keys and kernel settings for nodes. A pool merges all the
          MachineConfigs that it selects, usually by the label
          machineconfiguration.openshift.io/role, into one rendered MachineConfig.
        properties:
          spec:
            description: What to put on the nodes.
            properties:
              baseOSExtensionsContainerImage:
                description: The image that extensions are installed from, in place of the cluster's.
                type: string
              config:
                description: >-
                  An Ignition document with the files, directories, links, systemd units and
                  users. Where two MachineConfigs set the same thing, the later one in merge order wins.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              extensions:
                description: Optional OS packages to install, such as usbguard or kerberos.
                items:
                  type: string
                type: array
              fips:
                description: >-
                  Whether the nodes run in FIPS mode. True in any MachineConfig wins, and it
                  cannot change on a running node.
                type: boolean
              kernelArguments:
                description: >-
                  Arguments for the kernel's command line. Those of all MachineConfigs are joined
                  in order, repeats included.
                items:
                  type: string
                nullable: true
                type: array
              kernelType:
                description: "Which kernel to boot: default, realtime or 64k-pages. The last one that is not default wins."
                type: string
              osImageURL:
                description: The OS image to boot, in place of the cluster's. The last one that is set wins.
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
            description: Which nodes and MachineConfigs belong to the pool, and how fast it rolls.
            properties:
              configuration:
                description: "The target: the rendered MachineConfig that the nodes are to run. The controller writes it."
                properties:
                  name:
                    description: The name of the rendered MachineConfig.
                    type: string
                  source:
                    description: The MachineConfigs that were merged, in merge order.
                    items:
                      description: Names one MachineConfig.
                      properties:
                        apiVersion:
                          description: Always machineconfiguration.openshift.io/v1.
                          type: string
                        kind:
                          description: Always MachineConfig.
                          type: string
                        name:
                          description: Its name.
                          type: string
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                type: object
                x-kubernetes-preserve-unknown-fields: true
              machineConfigSelector:
                description: >-
                  Picks the MachineConfigs to merge. A custom pool usually selects the role
                  worker and its own.
                nullable: true
                properties:
                  matchExpressions:
                    description: Further tests on labels.
                    items:
                      description: A test on one label.
                      properties:
                        key:
                          description: The label to test.
                          type: string
                        operator:
                          description: In, NotIn, Exists or DoesNotExist.
                          type: string
                        values:
                          description: One or more values for In and NotIn; none for Exists and DoesNotExist.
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
                    description: Labels that must be there with exactly these values.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              maxUnavailable:
                description: "How many nodes may be out of service at once, for any reason: a number, or a percentage such as \"10%\" that rounds down. The default and the minimum are 1. The control plane is also held to a minority of its nodes."
                nullable: true
                x-kubernetes-int-or-string: true
              nodeSelector:
                description: >-
                  Picks the nodes. A node that several pools pick goes to master first, then to a
                  custom pool, then to worker.
                nullable: true
                properties:
                  matchExpressions:
                    description: Further tests on labels.
                    items:
                      description: A test on one label.
                      properties:
                        key:
                          description: The label to test.
                          type: string
                        operator:
                          description: In, NotIn, Exists or DoesNotExist.
                          type: string
                        values:
                          description: One or more values for In and NotIn; none for Exists and DoesNotExist.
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
                    description: Labels that must be there with exactly these values.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              osImageStream:
                description: Accepted so that OpenShift's manifests apply. It has no effect.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              paused:
                description: >-
                  While true, no further node starts an update. Rendering goes on, and updates
                  under way finish.
                type: boolean
              pinnedImageSets:
                description: Accepted so that OpenShift's manifests apply. It has no effect.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
            type: object
          status:
            description: How far the pool's nodes are from its target.
            nullable: true
            properties:
              conditions:
                description: >-
                  Updated, Updating and Degraded, and one for each thing that can hold a rollout
                  back.
                items:
                  description: One fact about the object.
                  properties:
                    lastTransitionTime:
                      description: When the status last changed. A new reason or message does not move it.
                      format: date-time
                      nullable: true
                      type: string
                    message:
                      description: The cause, for people.
                      type: string
                    reason:
                      description: The cause, for programs.
                      type: string
                    status:
                      description: True, False or Unknown.
                      type: string
                    type:
                      description: Which fact this is.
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
                      description: Names one MachineConfig.
                      properties:
                        apiVersion:
                          description: Always machineconfiguration.openshift.io/v1.
                          type: string
                        kind:
                          description: Always MachineConfig.
                          type: string
                        name:
                          description: Its name.
                          type: string
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                type: object
                x-kubernetes-preserve-unknown-fields: true
              degradedMachineCount:
                description: Nodes that report a failure, or that two custom pools claim.
                format: int32
                type: integer
              machineCount:
                description: The pool's nodes, without those that no daemon has claimed.
                format: int32
                type: integer
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
              readyMachineCount:
                description: Nodes that run the target and are Ready and schedulable.
                format: int32
                type: integer
              unavailableMachineCount:
                description: Nodes that are updating, cordoned or unhealthy.
                format: int32
                type: integer
              updatedMachineCount:
                description: Nodes that run the target.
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
          What the operator tells the controller. The operator stamps it with its own
          version and undoes edits; a controller of any other version renders nothing from it.
        properties:
          spec:
            description: >-
              The cluster-wide inputs of rendering. Fields that are not listed here are kept,
              and templates can read them.
            properties:
              baseOSContainerImage:
                description: >-
                  The OS image for nodes whose MachineConfigs name none. Empty leaves the OS
                  alone.
                type: string
              baseOSExtensionsContainerImage:
                description: The image that extensions are installed from.
                type: string
              images:
                additionalProperties:
                  type: string
                description: Container images by purpose. machineConfigOperator is the operator's own.
                type: object
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            description: What the controller made of the ControllerConfig.
            nullable: true
            properties:
              conditions:
                description: >-
                  TemplateControllerRunning, TemplateControllerCompleted and
                  TemplateControllerFailing, about the base configs.
                items:
                  description: One fact about the object.
                  properties:
                    lastTransitionTime:
                      description: When the status last changed. A new reason or message does not move it.
                      format: date-time
                      nullable: true
                      type: string
                    message:
                      description: The cause, for people.
                      type: string
                    reason:
                      description: The cause, for programs.
                      type: string
                    status:
                      description: True, False or Unknown.
                      type: string
                    type:
                      description: Which fact this is.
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
        description: "One component's report: whether it works, which version it has finished rolling out, and whether it is safe to upgrade. Ours is named machine-config."
        properties:
          spec:
            description: "Empty: a ClusterOperator only reports."
            type: object
          status:
            description: The report.
            nullable: true
            properties:
              conditions:
                description: >-
                  Available, Progressing, Degraded and Upgradeable, and any of the component's
                  own.
                items:
                  description: One fact about the object.
                  properties:
                    lastTransitionTime:
                      description: When the status last changed. A new reason or message does not move it.
                      format: date-time
                      nullable: true
                      type: string
                    message:
                      description: The cause, for people.
                      type: string
                    reason:
                      description: The cause, for programs.
                      type: string
                    status:
                      description: True, False or Unknown.
                      type: string
                    type:
                      description: Which fact this is.
                      type: string
                  type: object
                type: array
              extension:
                description: Details in the component's own format. Ours has a line for each pool.
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              relatedObjects:
                description: The objects to look at, or to collect, when the component misbehaves.
                items:
                  description: One object, or all objects of a resource.
                  properties:
                    group:
                      description: The API group; empty for the core group.
                      type: string
                    name:
                      description: The object's name; empty for all of them.
                      type: string
                    namespace:
                      description: The namespace, for a namespaced resource.
                      type: string
                    resource:
                      description: The resource's plural name.
                      type: string
                  required:
                  - group
                  - name
                  - resource
                  type: object
                type: array
              versions:
                description: What has been rolled out in full. During an upgrade these keep their old values.
                items:
                  description: The version of one part of the component.
                  properties:
                    name:
                      description: "The part: operator for the component as a whole, operator-image for its image."
                      type: string
                    version:
                      description: The version, or the image's pull spec.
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
          Cluster-wide settings for how changes reach nodes. Only the one named cluster
          is read.
        properties:
          spec:
            description: >-
              The settings. Those of OpenShift that are not listed here are kept, and have no
              effect.
            properties:
              irreconcilableValidationOverrides:
                description: Sections that may change although running nodes will not apply the change.
                properties:
                  storage:
                    description: Any of Disks, FileSystems and Raid.
                    items:
                      type: string
                    type: array
                type: object
              nodeDisruptionPolicy:
                description: >-
                  What a node does after a change, in place of the drain and reboot that anything
                  unlisted costs.
                properties:
                  files:
                    description: >-
                      Rules for paths. The rule with the longest path that is the changed one, or a
                      directory above it, applies.
                    items:
                      description: What follows a change at or below a path.
                      properties:
                        actions:
                          description: What to do, in order.
                          items:
                            description: One thing to do.
                            properties:
                              reload:
                                description: "For Reload: which service."
                                nullable: true
                                properties:
                                  serviceName:
                                    description: Its full name, such as crio.service.
                                    type: string
                                required:
                                - serviceName
                                type: object
                              restart:
                                description: "For Restart: which service."
                                nullable: true
                                properties:
                                  serviceName:
                                    description: Its full name, such as crio.service.
                                    type: string
                                required:
                                - serviceName
                                type: object
                              type:
                                description: Reboot, Drain, Reload, Restart, DaemonReload or None.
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
                        description: What to do, in order. With none listed, nothing is done.
                        items:
                          description: One thing to do.
                          properties:
                            reload:
                              description: "For Reload: which service."
                              nullable: true
                              properties:
                                serviceName:
                                  description: Its full name, such as crio.service.
                                  type: string
                              required:
                              - serviceName
                              type: object
                            restart:
                              description: "For Restart: which service."
                              nullable: true
                              properties:
                                serviceName:
                                  description: Its full name, such as crio.service.
                                  type: string
                              required:
                              - serviceName
                              type: object
                            type:
                              description: Reboot, Drain, Reload, Restart, DaemonReload or None.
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
                    description: Rules for units, by exact name. A unit's rule covers its drop-ins.
                    items:
                      description: What follows a change to a unit.
                      properties:
                        actions:
                          description: What to do, in order.
                          items:
                            description: One thing to do.
                            properties:
                              reload:
                                description: "For Reload: which service."
                                nullable: true
                                properties:
                                  serviceName:
                                    description: Its full name, such as crio.service.
                                    type: string
                                required:
                                - serviceName
                                type: object
                              restart:
                                description: "For Restart: which service."
                                nullable: true
                                properties:
                                  serviceName:
                                    description: Its full name, such as crio.service.
                                    type: string
                                required:
                                - serviceName
                                type: object
                              type:
                                description: Reboot, Drain, Reload, Restart, DaemonReload or None.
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
                          description: The unit's full name, such as chronyd.service.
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
            description: Nothing is reported here.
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
          How far one node has come with its update. The node's daemon writes it, and
          nothing acts on it.
        properties:
          spec:
            description: Which node this is, and where it is going.
            properties:
              configVersion:
                description: The config that the node is aimed at.
                properties:
                  desired:
                    description: A rendered MachineConfig, or none for the empty config.
                    type: string
                type: object
              node:
                description: The Node, which has the same name as this object.
                properties:
                  name:
                    description: Its name.
                    type: string
                type: object
              pool:
                description: The pool of the desired config, or not-yet-set.
                properties:
                  name:
                    description: Its name.
                    type: string
                type: object
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            description: What the daemon has done.
            nullable: true
            properties:
              conditions:
                description: "One for each step of an update: Unknown while it runs, then True. Updated resets them all to False."
                items:
                  description: One fact about the object.
                  properties:
                    lastTransitionTime:
                      description: When the status last changed. A new reason or message does not move it.
                      format: date-time
                      nullable: true
                      type: string
                    message:
                      description: The cause, for people.
                      type: string
                    reason:
                      description: The cause, for programs.
                      type: string
                    status:
                      description: True, False or Unknown.
                      type: string
                    type:
                      description: Which fact this is.
                      type: string
                  type: object
                type: array
              configVersion:
                description: Where the node is, and where it is going.
                properties:
                  current:
                    description: The one that the host has.
                    type: string
                  desired:
                    description: The one that it is aimed at.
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
          Settings for the kubelets of some pools. Each object becomes one drop-in in the
          kubelet's config directory. Where two set the same field, the one whose name
          sorts last wins.
        properties:
          spec:
            description: The settings, and the pools that get them.
            properties:
              autoSizingReserved:
                description: >-
                  Asks the host to work out systemReserved. Only a host that reads
                  /etc/node-sizing-enabled.env does.
                nullable: true
                type: boolean
              kubeletConfig:
                description: Fields of the kubelet's KubeletConfiguration, version v1beta1, such as maxPods.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              logLevel:
                description: How much the kubelet logs, from 0 to 10.
                format: int32
                nullable: true
                type: integer
              machineConfigPoolSelector:
                description: Picks pools by their own labels. It must pick at least one.
                properties:
                  matchExpressions:
                    description: Further tests on labels.
                    items:
                      description: A test on one label.
                      properties:
                        key:
                          description: The label to test.
                          type: string
                        operator:
                          description: In, NotIn, Exists or DoesNotExist.
                          type: string
                        values:
                          description: One or more values for In and NotIn; none for Exists and DoesNotExist.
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
                    description: Labels that must be there with exactly these values.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              tlsSecurityProfile:
                description: The TLS versions and ciphers that the kubelet's server offers.
                nullable: true
                properties:
                  custom:
                    description: "For Custom: the versions and ciphers."
                    nullable: true
                    properties:
                      ciphers:
                        description: Ciphers by their OpenSSL names, such as ECDHE-RSA-AES128-GCM-SHA256.
                        items:
                          type: string
                        type: array
                      minTLSVersion:
                        description: From VersionTLS10 to VersionTLS13.
                        type: string
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  type:
                    description: >-
                      Old (TLS 1.0 and up), Intermediate (1.2 and up, the default), Modern (1.3) or
                      Custom.
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
            type: object
          status:
            description: What the controller made of the object.
            nullable: true
            properties:
              conditions:
                description: >-
                  The latest outcomes, oldest first. The last is Success or Failure, and is the
                  one that counts.
                items:
                  description: One fact about the object.
                  properties:
                    lastTransitionTime:
                      description: When the status last changed. A new reason or message does not move it.
                      format: date-time
                      nullable: true
                      type: string
                    message:
                      description: The cause, for people.
                      type: string
                    reason:
                      description: The cause, for programs.
                      type: string
                    status:
                      description: True, False or Unknown.
                      type: string
                    type:
                      description: Which fact this is.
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
          Settings for CRI-O on the nodes of some pools. Each setting becomes a drop-in
          in /etc/crio/crio.conf.d. Where two objects have the same setting, the one that
          reached the pool last wins.
        properties:
          spec:
            description: The settings, and the pools that get them.
            properties:
              containerRuntimeConfig:
                description: The settings.
                properties:
                  defaultRuntime:
                    description: crun or runc.
                    type: string
                  logLevel:
                    description: fatal, panic, error, warn, info, debug or trace.
                    type: string
                  logSizeMax:
                    description: "The largest log of one container, such as 50Mi: more than 8Ki, or negative for no limit."
                    nullable: true
                    x-kubernetes-int-or-string: true
                  overlaySize:
                    description: >-
                      The most that one container may write to its own layer, such as 10G. The file
                      system must have quotas.
                    nullable: true
                    x-kubernetes-int-or-string: true
                  pidsLimit:
                    description: "The most processes in one container: 20 or more, or 0 for CRI-O's own default."
                    format: int64
                    nullable: true
                    type: integer
                type: object
                x-kubernetes-preserve-unknown-fields: true
              machineConfigPoolSelector:
                description: Picks pools by their own labels. It must pick at least one.
                properties:
                  matchExpressions:
                    description: Further tests on labels.
                    items:
                      description: A test on one label.
                      properties:
                        key:
                          description: The label to test.
                          type: string
                        operator:
                          description: In, NotIn, Exists or DoesNotExist.
                          type: string
                        values:
                          description: One or more values for In and NotIn; none for Exists and DoesNotExist.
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
                    description: Labels that must be there with exactly these values.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
            type: object
          status:
            description: What the controller made of the object.
            nullable: true
            properties:
              conditions:
                description: >-
                  The latest outcomes, oldest first. The last is Success or Failure, and is the
                  one that counts.
                items:
                  description: One fact about the object.
                  properties:
                    lastTransitionTime:
                      description: When the status last changed. A new reason or message does not move it.
                      format: date-time
                      nullable: true
                      type: string
                    message:
                      description: The cause, for people.
                      type: string
                    reason:
                      description: The cause, for programs.
                      type: string
                    status:
                      description: True, False or Unknown.
                      type: string
                    type:
                      description: Which fact this is.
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
          The cluster's release, its history, and the request for another. Only the one
          named version counts, and only while the operator runs with
          --manage-cluster-version.
        properties:
          spec:
            description: What the administrator wants.
            properties:
              channel:
                description: Which of the graph's channels to follow.
                type: string
              clusterID:
                description: A random UUID that names this cluster to the update graph's server.
                type: string
              desiredUpdate:
                description: >-
                  The release to move to. It changes nothing until it is accepted, and removing
                  it afterwards undoes nothing.
                nullable: true
                properties:
                  architecture:
                    description: Multi asks for the multi-architecture image of the current version.
                    enum:
                    - Multi
                    - ""
                    type: string
                  force:
                    description: Accept it even if its signature or a precondition fails, or it is named by tag.
                    type: boolean
                  image:
                    description: The release image, by digest.
                    type: string
                  version:
                    description: >-
                      Alone, one of status.availableUpdates. With an image, the version that the
                      image must hold.
                    type: string
                type: object
                x-kubernetes-validations:
                - message: cannot set both Architecture and Image
                  rule: "!has(self.architecture) || self.architecture == '' || !has(self.image) || self.image == ''"
                - message: Version must be set if Architecture is set
                  rule: "!has(self.architecture) || self.architecture == '' || has(self.version) && self.version != ''"
              overrides:
                description: >-
                  Objects of the release to leave alone. While there are any, minor and major
                  upgrades are refused.
                items:
                  description: One object of the release.
                  properties:
                    group:
                      description: Its API group; empty for the core group.
                      type: string
                    kind:
                      description: Its kind.
                      type: string
                    name:
                      description: Its name.
                      type: string
                    namespace:
                      description: Its namespace; empty if it has none.
                      type: string
                    unmanaged:
                      description: Whether to stop applying it.
                      type: boolean
                  type: object
                type: array
              upstream:
                description: The URL of the update graph. Without one, no updates are listed.
                type: string
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            description: What the operator has accepted and done.
            nullable: true
            properties:
              availableUpdates:
                description: The releases that the update graph recommends from here, highest first.
                items:
                  description: A version, and the image that holds it.
                  properties:
                    architecture:
                      description: Multi if the image is for several architectures.
                      type: string
                    channels:
                      description: The channels that it is in.
                      items:
                        type: string
                      type: array
                    image:
                      description: The image's pull spec.
                      type: string
                    url:
                      description: Where people can read about it.
                      type: string
                    version:
                      description: A semantic version.
                      type: string
                  type: object
                nullable: true
                type: array
              conditionalUpdates:
                description: The releases that the graph lists with risks, highest first.
                items:
                  description: An update with known risks.
                  properties:
                    conditions:
                      description: "Recommended: False if a risk applies to this cluster, Unknown if one cannot be evaluated."
                      items:
                        description: One fact about the object.
                        properties:
                          lastTransitionTime:
                            description: When the status last changed. A new reason or message does not move it.
                            format: date-time
                            nullable: true
                            type: string
                          message:
                            description: The cause, for people.
                            type: string
                          reason:
                            description: The cause, for programs.
                            type: string
                          status:
                            description: True, False or Unknown.
                            type: string
                          type:
                            description: Which fact this is.
                            type: string
                        type: object
                      type: array
                    release:
                      description: Where it leads.
                      properties:
                        architecture:
                          description: Multi if the image is for several architectures.
                          type: string
                        channels:
                          description: The channels that it is in.
                          items:
                            type: string
                          type: array
                        image:
                          description: The image's pull spec.
                          type: string
                        url:
                          description: Where people can read about it.
                          type: string
                        version:
                          description: A semantic version.
                          type: string
                      type: object
                    risks:
                      description: What may go wrong.
                      items:
                        description: Something that may go wrong in an update.
                        properties:
                          matchingRules:
                            description: Which clusters it applies to. The first rule that can be evaluated decides.
                            items:
                              description: A test of whether a risk applies.
                              properties:
                                promql:
                                  description: For the type PromQL.
                                  nullable: true
                                  properties:
                                    promql:
                                      description: It gives 1 where the risk applies, and 0 where not.
                                      type: string
                                  type: object
                                type:
                                  description: Always, or PromQL, which is listed but never evaluated.
                                  type: string
                              type: object
                            type: array
                          message:
                            description: What it is.
                            type: string
                          name:
                            description: A short name.
                            type: string
                          url:
                            description: Where people can read more.
                            type: string
                        type: object
                      type: array
                  type: object
                type: array
              conditions:
                description: >-
                  Available, Progressing, Failing, ReleaseAccepted and RetrievedUpdates;
                  Upgradeable and Invalid when they object.
                items:
                  description: One fact about the object.
                  properties:
                    lastTransitionTime:
                      description: When the status last changed. A new reason or message does not move it.
                      format: date-time
                      nullable: true
                      type: string
                    message:
                      description: The cause, for people.
                      type: string
                    reason:
                      description: The cause, for programs.
                      type: string
                    status:
                      description: True, False or Unknown.
                      type: string
                    type:
                      description: Which fact this is.
                      type: string
                  type: object
                type: array
              desired:
                description: The last release that was accepted, which is the one being applied.
                properties:
                  architecture:
                    description: Multi if the image is for several architectures.
                    type: string
                  channels:
                    description: The channels that it is in.
                    items:
                      type: string
                    type: array
                  image:
                    description: The image's pull spec.
                    type: string
                  url:
                    description: Where people can read about it.
                    type: string
                  version:
                    description: A semantic version.
                    type: string
                type: object
              history:
                description: >-
                  The accepted releases, newest first. Of more than 100, the least telling are
                  dropped, but never the first.
                items:
                  description: One accepted release.
                  properties:
                    acceptedRisks:
                      description: The warnings at the time, and whatever force overrode.
                      type: string
                    completionTime:
                      description: When it was completed, or another release took its place.
                      format: date-time
                      nullable: true
                      type: string
                    image:
                      description: Its image.
                      type: string
                    startedTime:
                      description: When it was accepted.
                      format: date-time
                      nullable: true
                      type: string
                    state:
                      description: Completed once all of it has been applied and is healthy; else Partial.
                      type: string
                    verified:
                      description: Whether its signature was checked and good.
                      type: boolean
                    version:
                      description: Its version.
                      type: string
                  type: object
                type: array
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
              versionHash:
                description: A hash of the desired release's files.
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
          Canaries, windows, gates and automatic rollback for the MachineConfigPool of
          the same name.
        properties:
          spec:
            description: >-
              What a rollout must wait for, and what happens when a node fails. The pool's
              maxUnavailable always holds too.
            properties:
              canary:
                description: Nodes that take each new config before all others.
                nullable: true
                properties:
                  nodes:
                    default: 1
                    description: How many; fewer if fewer can be updated.
                    format: int32
                    minimum: 1.0
                    type: integer
                  selector:
                    description: Which nodes may be canaries. Without it, any.
                    nullable: true
                    properties:
                      matchExpressions:
                        description: Further tests on labels.
                        items:
                          description: A test on one label.
                          properties:
                            key:
                              description: The label to test.
                              type: string
                            operator:
                              description: In, NotIn, Exists or DoesNotExist.
                              type: string
                            values:
                              description: One or more values for In and NotIn; none for Exists and DoesNotExist.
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
                        description: Labels that must be there with exactly these values.
                        type: object
                    type: object
                    x-kubernetes-map-type: atomic
                  soak:
                    default: 10m
                    description: How long all of them must stay healthy, without a break, before the rest go on.
                    pattern: ^([0-9]+(\.[0-9]+)?(h|ms|m|s))+$
                    type: string
                type: object
              drain:
                description: A limit on drains. Without one, a node is degraded after an hour of draining.
                nullable: true
                properties:
                  afterTimeout:
                    default: Fail
                    description: >-
                      Fail counts the node as failed. Proceed updates it with the pods still there,
                      whatever their budgets say.
                    enum:
                    - Fail
                    - Proceed
                    type: string
                  timeout:
                    description: From the cordon.
                    pattern: ^([0-9]+(\.[0-9]+)?(h|ms|m|s))+$
                    type: string
                required:
                - timeout
                type: object
              freezes:
                description: When no node may start, whatever the windows say.
                items:
                  description: A span of dates.
                  properties:
                    from:
                      description: Its first day, such as 2027-12-20, or its start, such as 2027-12-20T16:00.
                      pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}(T[0-9]{2}:[0-9]{2})?$
                      type: string
                    reason:
                      description: Shown in the status.
                      type: string
                    until:
                      description: Its last day, which is frozen too, or its end.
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
                  What must hold before each node starts. A gate that cannot be evaluated is
                  closed.
                items:
                  description: One check, of exactly one kind.
                  properties:
                    name:
                      description: Names it in the status.
                      maxLength: 63
                      minLength: 1
                      type: string
                    object:
                      description: Open while an object has a condition, or a field has a value.
                      nullable: true
                      properties:
                        apiVersion:
                          description: Its API version, such as ceph.rook.io/v1.
                          type: string
                        condition:
                          description: The type of one of its status.conditions.
                          nullable: true
                          type: string
                        equals:
                          default: "True"
                          description: What the condition's status, or the field, must be.
                          type: string
                        field:
                          description: The path of a field, with dots, such as status.ceph.health.
                          nullable: true
                          type: string
                        kind:
                          description: Its kind.
                          type: string
                        name:
                          description: Its name.
                          type: string
                        namespace:
                          description: Its namespace, if it has one.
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
                      description: Open while these pods are Ready.
                      nullable: true
                      properties:
                        minReady:
                          default: 1
                          description: How many there must be at least, since a pod that is missing is not unready.
                          format: int32
                          minimum: 0.0
                          type: integer
                        namespace:
                          description: Their namespace. Without it, all.
                          type: string
                        selector:
                          description: Their labels.
                          properties:
                            matchExpressions:
                              description: Further tests on labels.
                              items:
                                description: A test on one label.
                                properties:
                                  key:
                                    description: The label to test.
                                    type: string
                                  operator:
                                    description: In, NotIn, Exists or DoesNotExist.
                                    type: string
                                  values:
                                    description: One or more values for In and NotIn; none for Exists and DoesNotExist.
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
                              description: Labels that must be there with exactly these values.
                              type: object
                          type: object
                          x-kubernetes-map-type: atomic
                      required:
                      - selector
                      type: object
                    prometheus:
                      description: Open while a query finds nothing.
                      nullable: true
                      properties:
                        query:
                          description: An instant query, such as ALERTS{severity="critical"}.
                          minLength: 1
                          type: string
                        url:
                          description: >-
                            The server, such as http://prometheus.monitoring.svc:9090. No credentials are
                            sent.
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
                  How long a node has, after its drain, to be done and Ready. Past that it has
                  failed.
                pattern: ^([0-9]+(\.[0-9]+)?(h|ms|m|s))+$
                type: string
              onFailure:
                default: Halt
                description: "When a node fails: Halt starts no other, and Rollback takes the pool back to its last good config."
                enum:
                - Halt
                - Rollback
                type: string
              order:
                description: Which nodes go first. To hold one back, give it the label mco-rs.dev/hold=true.
                properties:
                  byLabel:
                    description: "Nodes start in the order of this label's values: whole numbers, then text, then those without it."
                    nullable: true
                    type: string
                  oneZoneAtATime:
                    description: >-
                      No node starts while one in another zone is updating, has failed, or has not
                      come back.
                    type: boolean
                type: object
              timeZone:
                default: UTC
                description: The IANA time zone of windows and freezes, such as Europe/Berlin.
                type: string
              windows:
                description: >-
                  When nodes may start. None means always. An update under way finishes, and a
                  rollback does not wait.
                items:
                  description: A time of the week, by the wall clock.
                  properties:
                    days:
                      description: The days on which it opens. None means every day.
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
                      description: When it closes. A time that is not after start is on the next day.
                      pattern: ^([01][0-9]|2[0-3]):[0-5][0-9]$
                      type: string
                    start:
                      description: When it opens, such as 22:00.
                      pattern: ^([01][0-9]|2[0-3]):[0-5][0-9]$
                      type: string
                  required:
                  - end
                  - start
                  type: object
                maxItems: 50
                type: array
            type: object
          status:
            description: What the pool is waiting for, and how far it has come.
            nullable: true
            properties:
              message:
                description: The same for people.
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
                      Whether every node that can be updated has been. From then on, a failure rolls
                      nothing back.
                    type: boolean
                  lastGood:
                    description: The last one that was rolled out in full, where a rollback leads.
                    type: string
                  soaked:
                    description: Whether the rest may go on.
                    type: boolean
                  soakingSince:
                    description: Since when all of them have been healthy.
                    format: date-time
                    nullable: true
                    type: string
                  started:
                    description: When it began.
                    format: date-time
                    nullable: true
                    type: string
                  target:
                    description: The rendered config that it leads to.
                    type: string
                type: object
              state:
                description: One word for it, such as Soaking, OutsideWindow, GateClosed, Halted or Done.
                type: string
              until:
                description: When the wait ends, if a time ends it.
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
