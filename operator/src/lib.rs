//! `machine-config-operator`: writes the versioned ControllerConfig, and reports on the ClusterOperator.
//!
//! [`sync`] and [`report`] are separate loops, so the report follows the pools whatever the sync waits for.
//! [`mco_cluster_version`] is optional, and acts on such reports.

mod bootstrap;
mod controller_config;
#[cfg(feature = "model")]
pub mod model;
mod pool;
mod release;
mod report;
mod sync;

use std::io::{ErrorKind, Write};
use std::process::ExitCode;
use std::time::Duration;

use clap::{Args, Parser};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use mco_common::{Component, Context, Need, StartArgs};
use mco_crds::{ClusterOperator, ControllerConfig, MachineConfigPool, names};

use crate::pool::Pool;
use crate::release::{Release, ReleaseArgs};

/// Writes the versioned ControllerConfig, creates the built-in pools, and reports on ClusterOperator machine-config.
#[derive(Parser)]
#[command(version)]
enum Cli {
    /// Print every CRD that mco-rs uses, as YAML
    Crds,
    /// Run against a cluster until stopped
    Start(Box<Start>),
    /// Write the ControllerConfig and the built-in pools to files, with no API server
    Bootstrap(bootstrap::Bootstrap),
}

#[derive(Args)]
struct Start {
    /// How long the pool master or worker must be missing before it is created again; keep it equal to the controller's
    #[arg(long, value_name = "TIME", default_value = "5s", value_parser = mco_common::duration, allow_hyphen_values = true)]
    settle: Duration,
    #[command(flatten)]
    release: ReleaseArgs,
    #[command(flatten)]
    common: StartArgs,
    #[command(flatten)]
    upgrades: mco_cluster_version::Flags,
}

/// The program.
pub fn main() -> ExitCode {
    mco_common::main(|cli| match cli {
        Cli::Crds => match std::io::stdout().write_all(mco_crds::definitions_yaml()?.as_bytes()) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
            written => Ok(written?),
        },
        Cli::Bootstrap(bootstrap) => bootstrap.run(),
        Cli::Start(start) => {
            let Start {
                settle,
                release,
                common,
                upgrades,
            } = *start;
            let operator = Operator {
                release: release.resolve(common.build_version()),
                namespace: common.namespace().into(),
                upgrades: upgrades.settings()?,
                settle,
            };
            mco_common::run(&common, &operator)
        }
    })
}

struct Operator {
    settle: Duration,
    release: Release,
    namespace: String,
    upgrades: Option<mco_cluster_version::Settings>,
}

impl Component for Operator {
    const NAME: &'static str = "machine-config-operator";

    fn needs(&self) -> Vec<Need> {
        let mut needs = vec![
            Need::of::<ControllerConfig>(&["list", "watch", "create", "update"])
                .named(names::CONTROLLER_CONFIG),
            Need::of::<MachineConfigPool>(&["list", "watch", "create"]),
            Need::of::<ClusterOperator>(&["list", "watch", "create"])
                .named(names::CLUSTER_OPERATOR),
            Need::status_of::<ClusterOperator>().named(names::CLUSTER_OPERATOR),
            Need::of::<ConfigMap>(&["list", "watch"])
                .within(&self.namespace)
                .named(names::OS_IMAGE_CONFIG_MAP),
        ];
        needs.extend(
            self.upgrades
                .iter()
                .flat_map(|_| mco_cluster_version::needs(&self.namespace)),
        );
        needs
    }

    fn start(&self, context: &mut Context) {
        let pools = context.store(Api::all(context.cluster().client()), None, Pool::new);
        let synced = sync::start(context, &self.release, &self.namespace, &pools, self.settle);
        let upgradeable = report::start(context, &self.release, &self.namespace, pools, synced);
        if let Some(settings) = &self.upgrades {
            mco_cluster_version::start(context, settings, &self.namespace, upgradeable);
        }
    }
}
