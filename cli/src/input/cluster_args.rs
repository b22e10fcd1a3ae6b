//! The flags that choose a cluster, or a dump that stands in for one.

use std::path::PathBuf;

use anyhow::ensure;
use clap::Args;
use mco_manifests::{Kind, Problem, Subfolders, must_gather_paths};
use mco_render::generators::GeneratorSettings;

use super::cluster::{Connection, Scope};
use crate::change::Request;
use crate::openshift::Version;
use crate::output::Output;
use crate::snapshot::{Assumptions, GENERATOR_KINDS, GeneratorList, Origin, Snapshot};

#[derive(Args)]
#[command(next_help_heading = "Cluster")]
pub(crate) struct ClusterArgs {
    /// The kubeconfig to use [default: $KUBECONFIG, then ~/.kube/config]
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use
    #[arg(long, global = true, value_name = "NAME")]
    context: Option<String>,
    /// In place of a cluster, a must-gather folder, or the output of:
    /// oc get mc,mcp,kubeletconfig,ctrcfg,controllerconfig,machineconfiguration,nodes -o yaml
    #[arg(
        long,
        global = true,
        value_name = "PATH",
        conflicts_with_all = ["kubeconfig", "context"]
    )]
    dump: Vec<PathBuf>,
    /// The controller's namespace, which has the ConfigMaps and Secrets of NodeConfigs
    /// [default: machine-config-system]
    #[arg(short, long, global = true, value_name = "NAME")]
    namespace: Option<String>,

    /// Answer as this release of OpenShift would, such as 4.16 [default: the cluster's]
    #[arg(long, global = true, value_name = "VERSION")]
    openshift: Option<Version>,
    /// The controller's flag of this name [default: the cluster's, then /etc/kubernetes/kubelet.conf.d]
    #[arg(long, global = true, value_name = "DIR")]
    kubelet_config_dir: Option<GeneratorSettings>,
}

impl ClusterArgs {
    pub(crate) fn assumptions(&self) -> Assumptions {
        Assumptions {
            openshift: self.openshift,
            namespace: self.namespace.clone(),
            generator_settings: self.kubelet_config_dir.clone(),
        }
    }

    /// Whether a flag names a cluster or a dump.
    pub(crate) fn is_named(&self) -> bool {
        self.kubeconfig.is_some() || self.context.is_some() || !self.dump.is_empty()
    }

    /// Reads all that the effect of `request` depends on.
    pub(crate) fn read_for(
        &self,
        request: &Request,
        scope: Scope,
        output: &mut Output,
    ) -> anyhow::Result<Snapshot> {
        if self.dump.is_empty() {
            self.connect()?
                .read_for(request, scope, &mut output.problems)
        } else {
            self.read_dump(output)
        }
    }

    /// Connects to the cluster, for a command that cannot work on a dump.
    pub(crate) fn connect(&self) -> anyhow::Result<Connection> {
        ensure!(
            self.dump.is_empty(),
            "this needs a cluster; leave out --dump"
        );
        Connection::open(
            self.kubeconfig.as_deref(),
            self.context.as_deref(),
            self.assumptions(),
        )
    }

    /// Reads the cluster or the dump. A dump is always read whole, whatever the scope.
    pub(crate) fn read(&self, scope: Scope, output: &mut Output) -> anyhow::Result<Snapshot> {
        if self.dump.is_empty() {
            self.connect()?.read(scope, &mut output.problems)
        } else {
            self.read_dump(output)
        }
    }

    /// Reads the configs and the nodes, with all that templates see of those.
    pub(crate) fn read_with_templates(&self, output: &mut Output) -> anyhow::Result<Snapshot> {
        if self.dump.is_empty() {
            self.connect()?.read_with_templates(&mut output.problems)
        } else {
            self.read_dump(output)
        }
    }

    fn read_dump(&self, output: &mut Output) -> anyhow::Result<Snapshot> {
        let mut paths = Vec::new();
        let mut is_must_gather = false;
        for path in &self.dump {
            let gathered_paths = must_gather_paths(path);
            is_must_gather |= gathered_paths.is_some();
            paths.extend(gathered_paths.unwrap_or_else(|| vec![path.clone()]));
        }
        let mut manifests = mco_manifests::read_paths(&paths, Subfolders::Include);

        // A dump shows existing state, so report only errors.
        manifests.problems.retain(Problem::is_error);
        output.problems.append(&mut manifests.problems);
        output.fail_on_errors()?;

        let has_configs = manifests.of(Kind::MachineConfig).next().is_some();
        ensure!(
            has_configs,
            "--dump has no MachineConfig in it; make it with: \
             oc get mc,mcp,kubeletconfig,ctrcfg,controllerconfig,machineconfiguration,nodes -o yaml"
        );

        let has_generators = GENERATOR_KINDS
            .iter()
            .any(|kind| manifests.of(*kind).next().is_some());
        let mut snapshot = Snapshot::new(manifests, Origin::Dump, &self.assumptions());
        if !is_must_gather && !has_generators {
            snapshot.generator_list = GeneratorList::PerhapsNotDumped;
        }
        Ok(snapshot)
    }
}
