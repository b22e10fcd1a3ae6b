//! The flags that name files, and reading the manifests in those files.

use std::path::PathBuf;

use clap::{Args, ValueHint};
use mco_manifests::{
    Exclusion, Inventory, Kind, Manifests, Problem, Purpose, ReadOptions, Subfolders,
};
use mco_render::Severity;

use super::cluster::Scope;
use super::cluster_args::ClusterArgs;
use super::kustomize;
use super::request::request_from;
use crate::change::{AbsentConfigMaps, Request, generate_in_files};
use crate::output::Output;
use crate::snapshot::{Assumptions, Origin, Snapshot};

#[derive(Args)]
pub(crate) struct FileArgs {
    /// A file, a folder, or - for standard input; repeatable
    #[arg(short = 'f', long = "filename", value_name = "PATH", value_hint = ValueHint::AnyPath)]
    pub(crate) paths: Vec<PathBuf>,
    /// A folder with a kustomization, to build with your kustomize, kubectl or oc; repeatable
    #[arg(short = 'k', long = "kustomize", value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub(crate) kustomizations: Vec<PathBuf>,
    /// Also read the folders below a folder
    #[arg(short = 'R', long)]
    recursive: bool,
    /// Files and folders not to read, such as docs or '*.j2.yaml'; repeatable
    #[arg(long, value_name = "PATTERN")]
    exclude: Vec<Exclusion>,
    /// The folder that holds the local files of Butane configs
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    files_dir: Option<PathBuf>,
}

impl FileArgs {
    pub(crate) fn is_empty(&self) -> bool {
        self.paths.is_empty() && self.kustomizations.is_empty()
    }

    pub(crate) fn options(&self, purpose: Purpose) -> ReadOptions {
        let mut options = ReadOptions::default();
        options.purpose = purpose;
        options.files_dir.clone_from(&self.files_dir);
        options.exclusions.clone_from(&self.exclude);
        if self.recursive {
            options.subfolders = Subfolders::Include;
        }
        options
    }

    /// Reads what `-f` and `-k` name, as objects to apply. Their problems go to `output`.
    pub(crate) fn read(&self, output: &mut Output) -> anyhow::Result<Request> {
        let mut inventory = self.inventory_of(&self.paths);
        for folder in &self.kustomizations {
            kustomize::build_into(folder, &mut inventory)?;
        }
        Ok(request_from(inventory, &mut output.problems))
    }

    /// Like [`Self::read`], for paths that come from another argument. `-R` applies to them too.
    pub(crate) fn read_paths(&self, paths: &[PathBuf], output: &mut Output) -> Request {
        request_from(self.inventory_of(paths), &mut output.problems)
    }

    fn inventory_of(&self, paths: &[PathBuf]) -> Inventory {
        let mut inventory = Inventory::new(self.options(Purpose::Preview));
        for path in paths {
            inventory.read(path);
        }
        inventory
    }

    /// Reads only the files that `-f` and `-k` name. If they name none, reads the cluster's configs.
    pub(crate) fn read_files_or_cluster(
        &self,
        cluster: &ClusterArgs,
        output: &mut Output,
    ) -> anyhow::Result<Snapshot> {
        if self.is_empty() {
            return cluster.read(Scope::Configs, output);
        }
        let files = self.read(output)?;
        let (snapshot, left_out) = snapshot_of_files(files, &cluster.assumptions(), output);
        output.problems.extend(left_out);
        Ok(snapshot)
    }
}

/// A snapshot of exactly these files, with the MachineConfigs that are generated from them. The
/// problems beside it are about what it leaves out.
pub(crate) fn snapshot_of_files(
    files: Request,
    assumptions: &Assumptions,
    output: &mut Output,
) -> (Snapshot, Vec<Problem>) {
    let mut left_out = files.unread;
    for object in &files.in_policies {
        let problem = "it is in an ACM policy, so it is left out";
        let remedy = "validate and plan read policies";
        left_out.push(object.problem(Severity::Warning, &[], problem, remedy));
    }

    let mut manifests = Manifests::default();
    for object in files.applied {
        manifests.put(object);
    }
    let mut snapshot = Snapshot::new(manifests, Origin::Files, assumptions);
    for node_config in snapshot.manifests.of(Kind::NodeConfig) {
        output
            .problems
            .extend(node_config.check_keys_of_node_config());
    }
    let consequences = generate_in_files(
        &mut snapshot,
        AbsentConfigMaps::Refuse,
        &mut output.problems,
    );
    left_out.extend(consequences.into_warnings());
    (snapshot, left_out)
}
