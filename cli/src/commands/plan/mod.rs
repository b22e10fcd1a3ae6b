//! `plan` shows what would happen if some objects were applied or deleted.

mod json;
mod markdown;
mod preview;
mod text;
mod turn_causes;

use std::collections::BTreeSet;
use std::mem::ManuallyDrop;
use std::path::PathBuf;

use clap::ValueEnum;
use mco_manifests::Object;
use mco_render::Severity;
use serde_json::json;

use self::json::PlanJson;
use self::preview::Preview;
use self::text::{Detail, print_preview};
use crate::change::Request;
use crate::exit::Exit;
use crate::input::{ClusterArgs, FileArgs, ObjectReference, Scope};
use crate::output::{Format, Output};

const EXAMPLES: &str = "\
Examples:
  kubectl mco plan -f chrony.yaml --diff
  kubectl mco plan -k overlays/production -o markdown
  kubectl mco plan --delete mc/50-worker-chrony --dump must-gather/";

/// Show which pools and nodes would change if files were applied or deleted. Exits 0 if none would,
/// 1 if some would, 2 on an error or a change that would be refused, and 3 if the effect of some
/// object is not known
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(flatten)]
    files: FileArgs,
    /// What to delete: a file or folder of manifests, nodeconfig/NAME, mc/NAME, mcp/NAME,
    /// kubeletconfig/NAME or ctrcfg/NAME; repeatable
    #[arg(long, value_name = "WHAT", required_unless_present_any = ["paths", "kustomizations"])]
    delete: Vec<PathBuf>,
    /// Exit 0 or 1 even if the effect of some object is not known
    #[arg(long)]
    allow_incomplete: bool,
    /// Also show how the contents differ
    #[arg(long)]
    diff: bool,
    /// Print the plan as data, or as a comment for a pull request
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<PlanFormat>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum PlanFormat {
    Json,
    Yaml,
    Markdown,
}

pub(crate) fn run(args: &Args, cluster: &ClusterArgs, output: &mut Output) -> anyhow::Result<Exit> {
    let preview = match make_preview(args, cluster, output) {
        Ok(preview) => preview,
        Err(error) => {
            if args.output == Some(PlanFormat::Markdown) {
                markdown::print_failure(&error, output);
            }
            return Err(error);
        }
    };

    print(args, &preview, output)?;
    if !preview.is_complete() && !args.allow_incomplete {
        output.warn(
            "the plan is incomplete",
            "review what is not previewed, and then pass --allow-incomplete",
        );
        Ok(Exit::Incomplete)
    } else if preview.has_changes() {
        Ok(Exit::Differences)
    } else {
        Ok(Exit::Success)
    }
}

fn make_preview(
    args: &Args,
    cluster: &ClusterArgs,
    output: &mut Output,
) -> anyhow::Result<Preview> {
    let mut request = args.files.read(output)?;
    add_deletions(args, &mut request, output);
    output.fail_on_errors()?;

    // The process is about to end, and freeing thousands of nodes one by one would only delay that.
    let before = ManuallyDrop::new(cluster.read_for(&request, Scope::All, output)?);
    let concerns_nodes = request
        .objects()
        .any(|object| !object.kind.holds_data() || before.refers_to(object));
    if !concerns_nodes && request.unread.is_empty() {
        output.warn(
            "the files hold no object that can change a node",
            "check the paths, or add -R",
        );
    }
    Preview::new(&before, &request, output)
}

/// Collects the objects that `--delete` names, either directly or through files.
fn add_deletions(args: &Args, request: &mut Request, output: &mut Output) {
    let mut paths = Vec::new();
    for argument in &args.delete {
        match ObjectReference::parse(argument) {
            Some(reference) => {
                let value = json!({"metadata": {"name": reference.name}});
                request.deleted.push(Object::new(reference.kind, value));
            }
            None => paths.push(argument.clone()),
        }
    }

    // The old and the new state of a repository have most of their objects in common.
    let kept: BTreeSet<_> = request.applied.iter().map(Object::key).collect();
    let mut files = args.files.read_paths(&paths, output);
    for object in files.applied {
        if kept.contains(&object.key()) {
            request.earlier_manifests.put(object);
        } else {
            request.deleted.push(object);
        }
    }

    request.unread.append(&mut files.unread);
    let kept: BTreeSet<_> = request.in_policies.iter().map(Object::key).collect();
    files
        .in_policies
        .retain(|object| !kept.contains(&object.key()));
    for object in files.in_policies {
        let problem = "whether it goes with its ACM policy depends on the policy's pruning";
        let remedy = "name the object itself with --delete, if it does";
        request
            .unread
            .push(object.problem(Severity::Warning, &[], problem, remedy));
    }
}

fn print(args: &Args, preview: &Preview, output: &mut Output) -> serde_json::Result<()> {
    let detail = if args.diff {
        Detail::WithDiff
    } else {
        Detail::TableOnly
    };
    let format = match args.output {
        None => {
            print_preview(&mut output.page, preview, detail, output.secrets);
            return Ok(());
        }
        Some(PlanFormat::Markdown) => {
            markdown::print_preview(preview, detail, output);
            return Ok(());
        }
        Some(PlanFormat::Json) => Format::Json,
        Some(PlanFormat::Yaml) => Format::Yaml,
    };

    output.locate_and_sort_problems();
    let json = PlanJson::new(preview, &output.problems, output.secrets);
    output.page.data(format, &json)
}
