//! Where objects come from: files, a saved dump, or a cluster.

mod apply;
mod cluster;
mod rollouts;
mod state;

use std::path::PathBuf;

use clap::{Args, ValueHint};
use mco_manifests::Manifests;

pub(crate) use self::cluster::{Connection, Generators, Reading};
pub(crate) use self::rollouts::Rollouts;
pub(crate) use self::state::{Pool, State};
use crate::output::Output;

#[derive(Args)]
pub(crate) struct Files {
    /// A file, a folder, or - for standard input; repeatable
    #[arg(short = 'f', long = "filename", value_name = "PATH", value_hint = ValueHint::AnyPath)]
    pub(crate) paths: Vec<PathBuf>,
    /// Also read the folders below a folder
    #[arg(short = 'R', long)]
    pub(crate) recursive: bool,
}

impl Files {
    /// These files alone or, if there are none, the cluster.
    pub(crate) fn or_cluster(
        &self,
        cluster: &ClusterArgs,
        output: &mut Output,
    ) -> anyhow::Result<State> {
        if self.paths.is_empty() {
            cluster.read(false, output)
        } else {
            Ok(State::new(read(&self.paths, self.recursive, output)))
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Cluster")]
pub(crate) struct ClusterArgs {
    /// The kubeconfig to use [default: $KUBECONFIG, then ~/.kube/config]
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use
    #[arg(long, global = true, value_name = "NAME")]
    context: Option<String>,
    /// In place of a cluster, the output of: oc get mc,mcp,controllerconfig,machineconfiguration,nodes -o yaml
    #[arg(long, global = true, value_name = "PATH", conflicts_with_all = ["kubeconfig", "context"])]
    dump: Vec<PathBuf>,
}

impl ClusterArgs {
    pub(crate) fn connect(&self) -> anyhow::Result<Connection> {
        anyhow::ensure!(
            self.dump.is_empty(),
            "this needs a cluster; leave out --dump"
        );
        Connection::open(self)
    }

    pub(crate) fn read(&self, with_nodes: bool, output: &mut Output) -> anyhow::Result<State> {
        self.read_only(
            if with_nodes {
                Reading::ALL
            } else {
                Reading::CONFIGS
            },
            output,
        )
    }

    /// A dump may hold more than is asked for.
    pub(crate) fn read_only(&self, what: Reading, output: &mut Output) -> anyhow::Result<State> {
        if self.dump.is_empty() {
            return self.connect()?.read(what, output);
        }
        let mut manifests = mco_manifests::read(&self.dump, true);
        // A dump is what is, so there is nothing to warn of.
        output.problems.extend(
            manifests
                .problems
                .drain(..)
                .filter(|problem| problem.is_error()),
        );
        output.check()?;
        let has_configs = manifests
            .of(mco_manifests::Kind::MachineConfig)
            .next()
            .is_some();
        anyhow::ensure!(
            has_configs,
            "--dump has no MachineConfig in it; make it with: oc get mc,mcp,nodes -o yaml"
        );
        Ok(State::new(manifests))
    }
}

/// Reads files, and passes their problems on.
pub(crate) fn read(paths: &[PathBuf], recursive: bool, output: &mut Output) -> Manifests {
    let mut manifests = mco_manifests::read(paths, recursive);
    output.problems.append(&mut manifests.problems);
    manifests
}
