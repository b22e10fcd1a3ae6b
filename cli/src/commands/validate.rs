//! `validate` checks files, with no cluster.

use std::path::PathBuf;

use clap::ValueEnum;
use mco_crds::text::counted;
use mco_manifests::{Inventory, Kind, Manifests, Problem, Purpose};
use serde::Serialize;

use crate::change::{AbsentConfigMaps, generate_in_files};
use crate::check::{check_merges, check_objects};
use crate::exit::Exit;
use crate::input::{ClusterArgs, FileArgs, kustomize};
use crate::openshift::registries::RegistryInputs;
use crate::output::sarif::to_sarif;
use crate::output::style::{DIM, GREEN, RED};
use crate::output::{Format, Output, Page};
use crate::repository::{Group, split_into_groups};
use crate::snapshot::{Assumptions, Origin, Snapshot};

const EXAMPLES: &str = "\
Examples:
  kubectl mco validate -R . --exclude docs
  kubectl mco validate -k overlays/production --openshift 4.18";

/// Check NodeConfigs, MachineConfigs, pools and the other objects that configure nodes, each alone
/// and merged. Needs no cluster; exits 1 if there are errors
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(flatten)]
    files: FileArgs,
    /// More files and folders, as a pre-commit hook passes them
    #[arg(value_name = "PATH", required_unless_present_any = ["paths", "kustomizations"])]
    more: Vec<PathBuf>,
    /// Exit 1 for warnings too
    #[arg(long)]
    strict: bool,
    /// Print the result as data
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<ValidationFormat>,
}

#[derive(Clone, Copy, ValueEnum)]
enum ValidationFormat {
    Json,
    Yaml,
    Sarif,
}

/// How many objects were checked.
#[derive(Clone, Copy, Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Counts {
    machine_configs: usize,
    pools: usize,
    other_objects: usize,
    /// These are among the other objects. Only the text tells them apart.
    #[serde(skip)]
    node_configs: usize,
    /// The files that do not parse, and that name none of our kinds.
    files_passed_over: usize,
}

#[derive(Serialize)]
struct ValidationJson {
    valid: bool,
    #[serde(flatten)]
    counts: Counts,
    problems: Vec<Problem>,
}

pub(crate) fn run(args: &Args, cluster: &ClusterArgs, output: &mut Output) -> anyhow::Result<Exit> {
    let assumptions = cluster.assumptions();
    let mut counts = Counts::default();
    for group in read_groups(args, &mut counts, &mut output.problems)? {
        counts.add(&group.manifests);
        check_group(group, &assumptions, &mut output.problems);
    }

    for problem in &mut output.problems {
        excuse_placeholder(problem);
    }
    output.locate_and_sort_problems();
    let fails = |problem: &Problem| problem.is_error() || args.strict;
    let is_valid = !output.problems.iter().any(fails);

    print(args, counts, is_valid, output)?;
    Ok(if is_valid {
        Exit::Success
    } else {
        Exit::Failure
    })
}

fn read_groups(
    args: &Args,
    counts: &mut Counts,
    problems: &mut Vec<Problem>,
) -> anyhow::Result<Vec<Group>> {
    let mut inventory = Inventory::new(args.files.options(Purpose::Review));
    for path in &args.files.paths {
        inventory.read_named(path);
    }
    for path in &args.more {
        inventory.read(path);
    }
    take_problems(&mut inventory, problems);
    counts.files_passed_over = inventory.passed_over;
    let mut groups = split_into_groups(inventory.objects, problems);

    // What a kustomization builds is applied as it is, so it is one group.
    for folder in &args.files.kustomizations {
        let mut inventory = Inventory::new(args.files.options(Purpose::Review));
        kustomize::build_into(folder, &mut inventory)?;
        take_problems(&mut inventory, problems);
        groups.extend(Group::of_build(inventory.objects, problems));
    }
    Ok(groups)
}

/// What cannot be read is not known to be wrong, so it is only a warning.
fn take_problems(inventory: &mut Inventory, problems: &mut Vec<Problem>) {
    problems.append(&mut inventory.problems);
    for unread in inventory.unread.drain(..) {
        problems.push(unread.problem.into_warning());
    }
}

fn check_group(group: Group, assumptions: &Assumptions, problems: &mut Vec<Problem>) {
    let objects: Vec<_> = group.manifests.objects.values().cloned().collect();
    let mut snapshot = Snapshot::new(group.manifests, group.origin, assumptions);

    generate_in_files(&mut snapshot, AbsentConfigMaps::Tolerate, problems);
    check_objects(&snapshot, objects.iter().map(AsRef::as_ref), problems);
    // Reading the mirror sets and the Image config checks them. Only their problems are needed.
    RegistryInputs::read(&snapshot.manifests, problems);
    if group.origin != Origin::Patch {
        check_merges(&snapshot, problems);
    }
}

/// A value that a template has yet to fill in is no mistake.
fn excuse_placeholder(problem: &mut Problem) {
    if problem.is_error() && problem.is_about_placeholder {
        *problem = problem.clone().into_warning();
        problem.problem = "this is an unrendered template, so it is not checked".to_owned();
        problem.remedy = "render it first, or leave the file out with --exclude".to_owned();
    }
}

impl Counts {
    fn add(&mut self, manifests: &Manifests) {
        for object in manifests.objects.values() {
            match object.kind {
                Kind::MachineConfig if mco_render::is_rendered(&object.metadata()) => {}
                Kind::MachineConfig => self.machine_configs += 1,
                Kind::MachineConfigPool => self.pools += 1,
                Kind::ConfigMap | Kind::Secret => {}
                Kind::NodeConfig => {
                    self.node_configs += 1;
                    self.other_objects += 1;
                }
                _ => self.other_objects += 1,
            }
        }
    }
}

fn print(args: &Args, counts: Counts, valid: bool, output: &mut Output) -> serde_json::Result<()> {
    let format = match args.output {
        None => {
            print_text(&mut output.page, counts, &output.problems, valid);
            return Ok(());
        }
        // The problems go to standard error too, where the log of a CI job shows them.
        Some(ValidationFormat::Sarif) => {
            let sarif = to_sarif(&output.problems);
            return output.page.data(Format::Json, &sarif);
        }
        Some(ValidationFormat::Json) => Format::Json,
        Some(ValidationFormat::Yaml) => Format::Yaml,
    };

    // The problems are the result, so they are not repeated on standard error.
    let problems = std::mem::take(&mut output.problems);
    output.page.data(
        format,
        &ValidationJson {
            valid,
            counts,
            problems,
        },
    )
}

fn print_text(page: &mut Page, counts: Counts, problems: &[Problem], is_valid: bool) {
    if counts.files_passed_over > 0 {
        let files = counted(counts.files_passed_over, "unreadable file");
        page.line(DIM, format!("Passed over {files} with none of our kinds."));
    }

    let mut configs = counted(counts.machine_configs, "MachineConfig");
    if counts.node_configs > 0 {
        configs = format!("{}, {configs}", counted(counts.node_configs, "NodeConfig"));
    }
    let pools = counted(counts.pools, "pool");
    let checked = match counts.other_objects - counts.node_configs {
        0 => format!("{configs} and {pools}"),
        others => format!("{configs}, {pools} and {}", counted(others, "other object")),
    };

    let errors = problems.iter().filter(|problem| problem.is_error()).count();
    let warnings = counted(problems.len() - errors, "warning");
    let line = format!(
        "Checked {checked}: {}, {warnings}.",
        counted(errors, "error")
    );
    page.line(if is_valid { GREEN } else { RED }, line);
}
