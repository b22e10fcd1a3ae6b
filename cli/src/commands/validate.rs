//! `validate` checks files, with no cluster.

use std::path::PathBuf;

use mco_crds::text::counted;
use mco_manifests::{Kind, Problem};
use serde::Serialize;

use crate::check::{
    check_machine_config, check_machine_configuration, check_pool, check_roles_without_pool,
    check_rollout_policy,
};
use crate::exit::Exit;
use crate::input::FileArgs;
use crate::output::style::{GREEN, RED};
use crate::output::{Format, Output, Page};
use crate::snapshot::{Origin, Pool, Snapshot};

/// Check MachineConfigs, pools and RolloutPolicies, each alone and merged. Needs no cluster; exits
/// 1 if there are errors
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kubectl mco validate -R -f manifests/")]
pub(crate) struct Args {
    #[command(flatten)]
    files: FileArgs,
    /// More files, as a pre-commit hook passes them
    #[arg(value_name = "PATH", required_unless_present = "paths")]
    more: Vec<PathBuf>,
    /// Exit 1 for warnings too
    #[arg(long)]
    strict: bool,
    /// Print the result as data
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

/// What was checked, and what was found.
struct Summary {
    machine_configs: usize,
    pools: usize,
    errors: usize,
    warnings: usize,
    is_valid: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ValidationJson {
    valid: bool,
    machine_configs: usize,
    pools: usize,
    problems: Vec<Problem>,
}

pub(crate) fn run(args: &Args, output: &mut Output) -> anyhow::Result<Exit> {
    let mut paths = args.files.paths.clone();
    paths.extend_from_slice(&args.more);
    let snapshot = Snapshot::new(args.files.read_paths(&paths, output), Origin::Files);

    check_everything(&snapshot, &mut output.problems);
    output.locate_and_sort_problems();
    let summary = summarize(args, &snapshot, &output.problems);

    match args.output {
        Some(format) => print_data(output, format, &summary)?,
        None => print_text(&mut output.page, &summary),
    }
    if summary.is_valid {
        Ok(Exit::Success)
    } else {
        Ok(Exit::Failure)
    }
}

fn check_everything(snapshot: &Snapshot, problems: &mut Vec<Problem>) {
    for configuration in snapshot.manifests.of(Kind::MachineConfiguration) {
        check_machine_configuration(snapshot, configuration, problems);
    }

    let pools: Vec<_> = snapshot.pools().collect();
    for pool in &pools {
        check_pool(pool, problems);
        if should_render(snapshot, pool) {
            snapshot.render(pool, problems);
        }
    }

    check_roles_without_pool(snapshot, &pools, problems);

    for policy in snapshot.manifests.of(Kind::RolloutPolicy) {
        check_rollout_policy(snapshot, policy, problems);
    }
    for source in snapshot.sources() {
        check_machine_config(snapshot, source, &pools, problems);
    }
}

/// A pool that selects none of these files is not rendered, because it may get all its configs from
/// the cluster. An empty selector matches nothing anywhere, and rendering reports that.
fn should_render(snapshot: &Snapshot, pool: &Pool) -> bool {
    match &pool.spec.configs {
        Ok(selector) => selector.is_empty() || !snapshot.sources_of(pool).is_empty(),
        Err(_) => false,
    }
}

fn summarize(args: &Args, snapshot: &Snapshot, problems: &[Problem]) -> Summary {
    let errors = problems.iter().filter(|problem| problem.is_error()).count();
    let warnings = problems.len() - errors;
    let pools_in_files = snapshot.pools().filter(|pool| pool.object.file().is_some());
    Summary {
        machine_configs: snapshot.sources().count(),
        pools: pools_in_files.count(),
        errors,
        warnings,
        is_valid: errors == 0 && (warnings == 0 || !args.strict),
    }
}

fn print_data(output: &mut Output, format: Format, summary: &Summary) -> serde_json::Result<()> {
    let json = ValidationJson {
        valid: summary.is_valid,
        machine_configs: summary.machine_configs,
        pools: summary.pools,
        // The problems are the result, so they are not repeated on standard error.
        problems: std::mem::take(&mut output.problems),
    };
    output.page.data(format, &json)
}

fn print_text(page: &mut Page, summary: &Summary) {
    let line = format!(
        "Checked {} and {}: {}, {}.",
        counted(summary.machine_configs, "MachineConfig"),
        counted(summary.pools, "pool"),
        counted(summary.errors, "error"),
        counted(summary.warnings, "warning"),
    );
    let style = if summary.is_valid { GREEN } else { RED };
    page.line(style, line);
}
