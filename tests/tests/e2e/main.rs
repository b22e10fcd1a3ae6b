//! End-to-end tests: the real programs against a real API server.
//!
//! Each test plays one scenario that shows what the product promises. Start with [`rollout`], which
//! has the basic scenarios, and look up the steps that they are made of in [`support`].
//!
//! While a test runs, it has an etcd and a kube-apiserver to itself. Afterwards its objects are
//! deleted, and a later test may get the same servers.
//!
//! | Module | What its tests prove |
//! |---|---|
//! | [`rendering`] | MachineConfigs become a pool's target |
//! | [`generators`] | KubeletConfigs and ContainerRuntimeConfigs become MachineConfigs |
//! | [`node_configs`] | NodeConfigs reach hosts, with values for each node and with secrets |
//! | [`rollout`] | A target reaches the pool's nodes, within the budget |
//! | [`policy`] | A RolloutPolicy and the CLI steer a rollout |
//! | [`promises`] | The eight promises about rollouts hold |
//! | [`drain`] | The controller drains a node when its daemon asks |
//! | [`autoscaling`] | Nodes join at once, and leave only when that is safe |
//! | [`daemon`] | The daemon configures a host, which here is a folder |
//! | [`no_ssh`] | `kubectl mco` describes a host and its drift, and has that repaired |
//! | [`release_hosts`] | `kubectl mco` releases hosts in a safe order, and only without their daemons |
//! | [`crashes`] | An update survives a crash of the daemon and a full disk |
//! | [`hosts`] | The daemon works under a real systemd and a real kubelet |
//! | [`version_gate`] | The operator and the controller can be upgraded in either order |
//! | [`cluster_operator`] | The operator keeps its objects right, and reports on the pools |
//! | [`upgrades`] | The ClusterVersion controller retrieves and applies releases |
//! | [`preview`] | `kubectl mco plan` and `bootstrap` predict what a cluster does |
//! | [`following`] | `kubectl mco wait` and `status --watch` follow watches, and outlast their failures |
//! | [`clients`] | Kubeconfigs, proxies and registries work as they do for kubectl and podman |
//! | [`api`] | The CRDs behave as upstream's do |
//! | [`install`] | The manifests in `deploy/` install the product safely |
//! | [`chart`] | The Helm chart installs the same, with every setting, and keeps what users stored |
//! | [`lifecycle`] | The programs start, elect a leader and stop properly |
//! | [`faults`] | The programs cope with an API server that fails |
//! | [`network`] | The programs cope with silent connections and with throttling |
//! | [`monitoring`] | The alerts and the dashboard match the metrics |
//! | [`demo`] | `cargo demo` runs, and leaves nothing behind |
//! | [`tutorial`] | The commands of the tutorial print what it shows |
//!
//! Set `MCO_TEST_CRDS` to a folder of CRDs to run the tests on those in place of ours.
#![allow(clippy::unwrap_used, clippy::panic)]

mod api;
mod autoscaling;
mod chart;
mod clients;
mod cluster_operator;
mod crashes;
mod daemon;
mod demo;
mod disruption_rules;
mod drain;
mod faults;
mod following;
mod generators;
mod hosts;
mod install;
mod lifecycle;
mod monitoring;
mod network;
mod no_ssh;
mod node_configs;
mod policy;
mod preview;
mod promises;
mod release_hosts;
mod rendering;
mod rollout;
mod support;
mod tutorial;
mod upgrades;
mod version_gate;
