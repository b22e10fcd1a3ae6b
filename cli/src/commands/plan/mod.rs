//! `plan` shows what would happen if some objects were applied or deleted.

mod json;
mod preview;
mod text;

use std::path::PathBuf;

use mco_manifests::{Kind, Manifests, Object};
use serde_json::json;

use self::json::PlanJson;
use self::preview::Preview;
use self::text::{Detail, print_preview};
use crate::exit::Exit;
use crate::input::{ClusterArgs, FileArgs, ObjectReference, Scope};
use crate::output::{Format, Output};

const EXAMPLES: &str = "\
Examples:
  kubectl mco plan -f chrony.yaml --diff
  kubectl mco plan --delete mc/50-worker-chrony --dump cluster.yaml";

/// Show which pools and nodes would change if files were applied or deleted. Exits 0 if none would,
/// 1 if some would, and 2 on an error
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(flatten)]
    files: FileArgs,
    /// What to delete: a file or folder of manifests, mc/NAME or mcp/NAME; repeatable
    #[arg(long, value_name = "WHAT", required_unless_present = "paths")]
    delete: Vec<PathBuf>,
    /// Also show how the contents differ
    #[arg(long)]
    diff: bool,
    /// Print the plan as data
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

pub(crate) fn run(args: &Args, cluster: &ClusterArgs, output: &mut Output) -> anyhow::Result<Exit> {
    let applied = args.files.read(output);
    let deleted = read_deletions(args, output);
    output.fail_on_errors()?;
    if !has_custom_resource(&applied) && !has_custom_resource(&deleted) {
        output.warn(
            "the files hold no MachineConfig and no pool",
            "check the paths, or add -R",
        );
    }
    let before = cluster.read(Scope::All, output)?;

    let preview = Preview::new(&before, &applied, &deleted, output)?;

    print(args, &preview, output)?;
    if preview.has_changes() {
        Ok(Exit::Differences)
    } else {
        Ok(Exit::Success)
    }
}

/// Collects the objects that `--delete` names, either directly or through files.
fn read_deletions(args: &Args, output: &mut Output) -> Manifests {
    let mut paths = Vec::new();
    let mut references = Vec::new();
    for argument in &args.delete {
        match ObjectReference::parse(argument) {
            Some(reference) => references.push(reference),
            None => paths.push(argument.clone()),
        }
    }

    let mut deleted = args.files.read_paths(&paths, output);
    for reference in references {
        let value = json!({"metadata": {"name": reference.name}});
        deleted.put(Object::new(reference.kind, value));
    }
    deleted
}

fn has_custom_resource(manifests: &Manifests) -> bool {
    let mut objects = manifests.objects.values();
    objects.any(|object| !matches!(object.kind, Kind::ConfigMap | Kind::Node))
}

fn print(args: &Args, preview: &Preview, output: &mut Output) -> serde_json::Result<()> {
    if let Some(format) = args.output {
        output.locate_and_sort_problems();
        let json = PlanJson::new(preview, &output.problems, output.secrets);
        return output.page.data(format, &json);
    }

    let detail = if args.diff {
        Detail::WithDiff
    } else {
        Detail::TableOnly
    };
    print_preview(&mut output.page, preview, detail, output.secrets);
    Ok(())
}
