//! The flags that name files, and reading the manifests in those files.

use std::path::PathBuf;

use clap::{Args, ValueHint};
use mco_manifests::{Manifests, Subfolders};

use super::cluster::Scope;
use super::cluster_args::ClusterArgs;
use crate::output::Output;
use crate::snapshot::{Origin, Snapshot};

#[derive(Args)]
pub(crate) struct FileArgs {
    /// A file, a folder, or - for standard input; repeatable
    #[arg(short = 'f', long = "filename", value_name = "PATH", value_hint = ValueHint::AnyPath)]
    pub(crate) paths: Vec<PathBuf>,
    /// Also read the folders below a folder
    #[arg(short = 'R', long)]
    recursive: bool,
}

impl FileArgs {
    /// Reads the files that `-f` names, and moves their problems to `output`.
    pub(crate) fn read(&self, output: &mut Output) -> Manifests {
        self.read_paths(&self.paths, output)
    }

    /// Like [`Self::read`], for paths that come from another argument. `-R` applies to them too.
    pub(crate) fn read_paths(&self, paths: &[PathBuf], output: &mut Output) -> Manifests {
        let subfolders = if self.recursive {
            Subfolders::Include
        } else {
            Subfolders::Skip
        };
        let mut manifests = mco_manifests::read_paths(paths, subfolders);
        output.problems.append(&mut manifests.problems);
        manifests
    }

    /// Reads only the files that `-f` names. If it names none, reads the cluster's configs.
    pub(crate) fn read_files_or_cluster(
        &self,
        cluster: &ClusterArgs,
        output: &mut Output,
    ) -> anyhow::Result<Snapshot> {
        if self.paths.is_empty() {
            return cluster.read(Scope::Configs, output);
        }
        Ok(Snapshot::new(self.read(output), Origin::Files))
    }
}
