//! `machine-config-controller`: renders MachineConfigs under the version gate, and rolls them out.
//!
//! Its loops share the caches of [`observe`]. [`configs`] writes MachineConfigs, and publishes a verdict on
//! each pool. All decisions about targets and nodes are `mco_rollout`'s: [`rollout`] carries them out,
//! [`gates`] reads the gates that they ask about, and [`status`] reports them. [`drain`] empties the
//! nodes whose drains have been admitted.

mod configs;
mod drain;
mod gates;
mod generators;
mod metrics;
#[cfg(feature = "model")]
pub mod model;
mod observe;
mod rollout;
mod status;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use clap::{Args, Parser};
use jiff::SignedDuration;
use k8s_openapi::api::core::v1::{ConfigMap, Node, Pod};
use mco_common::{Component, Context, Need, StartArgs};
use mco_crds::{
    ContainerRuntimeConfig, ControllerConfig, KubeletConfig, MachineConfig, MachineConfigPool,
    MachineConfiguration, RolloutPolicy, names,
};
use prometheus_client::registry::Registry;

use crate::configs::{Bootstrap, Setup, Templates};
use crate::metrics::Metrics;
use crate::observe::Caches;

/// Renders each pool's MachineConfigs under the version gate, and rolls the result out to its nodes.
#[derive(Parser)]
#[command(version)]
enum Cli {
    /// Run against a cluster until stopped
    Start(Start),
    /// Render once, from files to files, with no API server
    Bootstrap(Bootstrap),
}

#[derive(Args)]
struct Start {
    /// How long a pool's inputs must be quiet before nodes are aimed at a new config
    #[arg(long, value_name = "TIME", default_value = "5s", value_parser = mco_common::duration, allow_hyphen_values = true)]
    settle: Duration,
    /// Templates for the base configs: DIR/{common,master,worker}/{files,units}/...
    #[arg(long, value_name = "DIR")]
    templates: Option<PathBuf>,
    /// Where KubeletConfigs go on nodes; it must be the kubelets' own --config-dir
    #[arg(long, value_name = "DIR", default_value = "/etc/kubernetes/kubelet.conf.d", value_parser = absolute)]
    kubelet_config_dir: String,
    #[command(flatten)]
    common: StartArgs,
}

fn absolute(path: &str) -> Result<String, &'static str> {
    let path = path.trim_end_matches('/');
    let is_plain = path.starts_with('/')
        && path
            .split('/')
            .skip(1)
            .all(|part| !["", ".", ".."].contains(&part));
    is_plain
        .then(|| path.into())
        .ok_or("write an absolute path with no . or .. in it")
}

/// The program.
pub fn main() -> ExitCode {
    mco_common::main(|cli| match cli {
        Cli::Bootstrap(bootstrap) => bootstrap.run(),
        Cli::Start(Start {
            settle,
            templates,
            kubelet_config_dir,
            common,
        }) => {
            let setup = Arc::new(Setup {
                templates: Templates::load(templates.as_deref())?,
                kubelet_config_dir,
            });
            let (version, namespace) = (common.build_version().into(), common.namespace().into());
            mco_common::run(
                &common,
                &Controller {
                    version,
                    namespace,
                    settle,
                    setup,
                    metrics: Metrics::default(),
                },
            )
        }
    })
}

struct Controller {
    version: String,
    namespace: String,
    settle: Duration,
    setup: Arc<Setup>,
    metrics: Metrics,
}

impl Component for Controller {
    const NAME: &'static str = "machine-config-controller";

    fn needs(&self) -> Vec<Need> {
        vec![
            Need::of::<ControllerConfig>(&["list", "watch"]).named(names::CONTROLLER_CONFIG),
            Need::status_of::<ControllerConfig>().named(names::CONTROLLER_CONFIG),
            Need::of::<MachineConfig>(&["list", "watch", "create", "update", "patch", "delete"]),
            Need::of::<KubeletConfig>(&["list", "watch"]),
            Need::status_of::<KubeletConfig>(),
            Need::of::<ContainerRuntimeConfig>(&["list", "watch"]),
            Need::status_of::<ContainerRuntimeConfig>(),
            Need::of::<MachineConfigPool>(&["list", "watch", "patch"]),
            Need::status_of::<MachineConfigPool>(),
            Need::of::<Node>(&["list", "watch", "patch"]),
            Need::of::<MachineConfiguration>(&["list", "watch"])
                .named(names::MACHINE_CONFIGURATION),
            Need::of::<Pod>(&["list", "watch"]),
            Need::of::<Pod>(&["create"]).subresource("eviction"),
            Need::of::<RolloutPolicy>(&["list", "watch"]).optional(),
            Need::of::<RolloutPolicy>(&["update"])
                .subresource("status")
                .optional(),
            Need::of::<ConfigMap>(&["list", "watch", "create", "update", "delete"])
                .within(&self.namespace),
            Need::events(),
        ]
    }

    fn register(&self, registry: &mut Registry) {
        self.metrics.register(registry);
    }

    fn start(&self, context: &mut Context) {
        let settle = self.settle.try_into().unwrap_or(SignedDuration::MAX);
        let caches = Caches::open(context, &self.namespace, settle);
        configs::start(
            context,
            &caches,
            &self.version,
            self.setup.clone(),
            &self.metrics,
        );
        let record_faults = rollout::start(context, &caches);
        let blocks = drain::start(context, &caches, &self.namespace, &self.metrics);
        gates::start(context, &caches);
        status::start(
            context,
            &caches,
            record_faults,
            blocks,
            self.metrics.clone(),
        );
    }
}
