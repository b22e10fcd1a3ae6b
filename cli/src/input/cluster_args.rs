//! The flags that choose a cluster, or a dump that stands in for one.

use std::path::PathBuf;

use anyhow::ensure;
use clap::Args;
use mco_manifests::{Kind, Problem, Subfolders};

use super::cluster::{Connection, Scope};
use crate::output::Output;
use crate::snapshot::{Origin, Snapshot};

#[derive(Args)]
#[command(next_help_heading = "Cluster")]
pub(crate) struct ClusterArgs {
    /// The kubeconfig to use [default: $KUBECONFIG, then ~/.kube/config]
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use
    #[arg(long, global = true, value_name = "NAME")]
    context: Option<String>,
    /// In place of a cluster, the output of:
    /// oc get mc,mcp,controllerconfig,machineconfiguration,nodes -o yaml
    #[arg(
        long,
        global = true,
        value_name = "PATH",
        conflicts_with_all = ["kubeconfig", "context"]
    )]
    dump: Vec<PathBuf>,
}

impl ClusterArgs {
    /// Connects to the cluster, for a command that cannot work on a dump.
    pub(crate) fn connect(&self) -> anyhow::Result<Connection> {
        ensure!(
            self.dump.is_empty(),
            "this needs a cluster; leave out --dump"
        );
        Connection::open(self.kubeconfig.as_deref(), self.context.as_deref())
    }

    /// Reads the cluster or the dump. A dump is always read whole, whatever the scope.
    pub(crate) fn read(&self, scope: Scope, output: &mut Output) -> anyhow::Result<Snapshot> {
        if self.dump.is_empty() {
            self.connect()?.read(scope, &mut output.problems)
        } else {
            self.read_dump(output)
        }
    }

    fn read_dump(&self, output: &mut Output) -> anyhow::Result<Snapshot> {
        let mut manifests = mco_manifests::read_paths(&self.dump, Subfolders::Include);

        // A dump shows existing state, so report only errors.
        manifests.problems.retain(Problem::is_error);
        output.problems.append(&mut manifests.problems);
        output.fail_on_errors()?;

        let has_configs = manifests.of(Kind::MachineConfig).next().is_some();
        ensure!(
            has_configs,
            "--dump has no MachineConfig in it; make it with: oc get mc,mcp,nodes -o yaml"
        );
        Ok(Snapshot::new(manifests, Origin::Dump))
    }
}
