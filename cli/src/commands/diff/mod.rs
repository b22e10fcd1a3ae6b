//! `diff` shows how two configs differ.

mod nodes;
mod sides;

use std::path::PathBuf;

use mco_manifests::{Manifests, Secrets};
use mco_render::plan::{DisruptionPolicy, Plan};
use serde::Serialize;

use self::nodes::outcomes_on_nodes;
use self::sides::{Pair, SideLoader, Unshown};
use crate::change::Request;
use crate::exit::Exit;
use crate::input::{ClusterArgs, FileArgs, ObjectReference, Scope};
use crate::output::changes::{
    ChangeJson, ChangeNotes, Comparison, Outcome, OutcomeJson, print_outcomes, print_unified_diff,
};
use crate::output::style::CYAN;
use crate::output::{Format, Output};
use crate::snapshot::{Origin, Snapshot};

const EXAMPLES: &str = "\
Examples:
  kubectl mco diff old.yaml new.yaml                  two files
  kubectl mco diff --pool worker main/ branch/        two folders, each rendered
  kubectl mco diff mc/rendered-worker-... mcp/worker  a config in the cluster, and a pool's target
  kubectl mco diff mcp/worker                         what a pool last finished, and its target
  kubectl mco diff -f new.yaml                        each config in the cluster, and as the files \
would make it";

/// Compare two configs, with their contents decoded. Exits 0 if they mean the same, 1 if not, 2 on
/// an error, and 3 if only an object of unknown effect differs
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The old and the new config: a file, a folder, - for standard input, mc/NAME or mcp/NAME
    #[arg(
        value_name = "CONFIG",
        num_args = 1..=2,
        required_unless_present_any = ["paths", "kustomizations"],
        conflicts_with_all = ["paths", "kustomizations"]
    )]
    configs: Vec<PathBuf>,
    /// Render the files and folders for this pool, and compare the results
    #[arg(short, long, conflicts_with_all = ["paths", "kustomizations"])]
    pool: Option<String>,
    #[command(flatten)]
    files: FileArgs,
    /// Print the differences as data
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

/// Two configs that differ, and the plan from one to the other.
struct Difference {
    pair: Pair,
    plan: Plan,
    notes: ChangeNotes,
    outcomes: Vec<Outcome>,
}

#[derive(Serialize)]
struct DiffJson<'a> {
    changed: bool,
    /// This is false if an object of unknown effect differs, or could not be read.
    complete: bool,
    comparisons: Vec<ComparisonJson<'a>>,
}

#[derive(Serialize)]
struct ComparisonJson<'a> {
    from: &'a str,
    to: &'a str,
    changes: Vec<ChangeJson>,
    outcomes: Vec<OutcomeJson<'a>>,
}

pub(crate) fn run(args: &Args, cluster: &ClusterArgs, output: &mut Output) -> anyhow::Result<Exit> {
    let request = args.files.read(output)?;
    let assumptions = cluster.assumptions();
    let live = if !args.files.is_empty() || needs_cluster(args) {
        cluster.read_for(&request, Scope::Configs, output)?
    } else {
        Snapshot::new(Manifests::default(), Origin::Files, &assumptions)
    };

    let mut loader = SideLoader {
        live: &live,
        files: &args.files,
        assumptions: &assumptions,
        pool_name: args.pool.as_deref(),
        output,
    };
    let (pairs, unshown) = load_pairs(args, &request, &mut loader)?;
    let disruption_policy = live.disruption_policy(&live, &mut output.problems);
    output.fail_on_errors()?;

    let mut differences = find_differences(pairs, &disruption_policy);
    for difference in &mut differences {
        difference.outcomes = outcomes_on_nodes(
            &difference.pair,
            &live,
            &disruption_policy,
            &mut output.problems,
        );
    }
    output.fail_on_errors()?;
    let is_changed = !differences.is_empty() || unshown == Unshown::Differs;

    match args.output {
        Some(format) => print_data(output, format, &differences, is_changed, unshown)?,
        None => print_text(output, &differences),
    }
    if is_changed {
        Ok(Exit::Differences)
    } else if unshown == Unshown::MayDiffer {
        output.warn(
            "the configs mean the same, but the files may differ in what those do not show",
            "see what kubectl mco plan says",
        );
        Ok(Exit::Incomplete)
    } else {
        Ok(Exit::Success)
    }
}

fn needs_cluster(args: &Args) -> bool {
    let mut configs = args.configs.iter();
    configs.any(|config| ObjectReference::parse_allowing_rendered_name(config).is_some())
}

fn load_pairs(
    args: &Args,
    request: &Request,
    loader: &mut SideLoader,
) -> anyhow::Result<(Vec<Pair>, Unshown)> {
    let pair = match args.configs.as_slice() {
        [] => return Ok(loader.before_and_after_apply(request)),
        [pool] => loader.finished_config_and_target(pool)?,
        [old, new, ..] => Pair {
            old: loader.load(old)?,
            new: loader.load(new)?,
        },
    };
    let unshown = pair.unshown();
    Ok((vec![pair], unshown))
}

fn find_differences(pairs: Vec<Pair>, disruption_policy: &DisruptionPolicy) -> Vec<Difference> {
    let mut differences = Vec::new();
    for pair in pairs {
        let plan = Plan::new(&pair.old.config, &pair.new.config, disruption_policy);
        if !plan.changes().is_empty() {
            differences.push(Difference {
                pair,
                plan,
                notes: ChangeNotes::default(),
                outcomes: Vec::new(),
            });
        }
    }
    differences
}

impl Difference {
    fn comparison(&self, secrets: Secrets) -> Comparison<'_> {
        Comparison {
            old: &self.pair.old.config,
            new: &self.pair.new.config,
            plan: &self.plan,
            notes: &self.notes,
            secrets,
        }
    }
}

fn print_text(output: &mut Output, differences: &[Difference]) {
    let page = &mut output.page;
    for difference in differences {
        let Pair { old, new } = &difference.pair;
        page.blank_line();
        page.line(CYAN, format!("diff {} {}", old.label, new.label));
        print_unified_diff(page, &difference.comparison(output.secrets));
        print_outcomes(page, &difference.outcomes, "# ", output.secrets);
    }
}

fn print_data(
    output: &mut Output,
    format: Format,
    differences: &[Difference],
    changed: bool,
    unshown: Unshown,
) -> serde_json::Result<()> {
    let mut comparisons = Vec::new();
    for difference in differences {
        comparisons.push(ComparisonJson {
            from: &difference.pair.old.label,
            to: &difference.pair.new.label,
            outcomes: OutcomeJson::list(&difference.outcomes, output.secrets),
            changes: ChangeJson::list(&difference.comparison(output.secrets)),
        });
    }
    let json = DiffJson {
        changed,
        complete: unshown != Unshown::MayDiffer,
        comparisons,
    };
    output.page.data(format, &json)
}
