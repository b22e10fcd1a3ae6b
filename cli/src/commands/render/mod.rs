//! `render` merges a pool's MachineConfigs, and shows the result.

mod node;

use anyhow::{Context, ensure};
use mco_crds::text::counted;
use mco_render::{Item, Provenance, Rendered};

use crate::exit::Exit;
use crate::input::{ClusterArgs, FileArgs};
use crate::output::changes::{describe_attributes, describe_item, setter_name};
use crate::output::style::{BOLD, PLAIN};
use crate::output::{Format, Output, Page, Table};
use crate::snapshot::{Pool, Snapshot, lacks_secret_versions, unknown_name};

const EXAMPLES: &str = "\
Examples:
  kubectl mco render --pool worker -f manifests/ -o yaml
  kubectl mco render --node worker-3 -f rack.yaml";

/// Merge a pool's MachineConfigs: exactly those in the files or, with no -f, the cluster's
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The pool: master, worker, or one whose MachineConfigPool is in the files
    #[arg(short, long, default_value = "worker")]
    pool: String,

    /// Show what this node gets, with its templates filled in. Unless the files have the Node,
    /// they are applied to a copy of the cluster
    #[arg(long, value_name = "NAME", conflicts_with = "pool")]
    node: Option<String>,
    #[command(flatten)]
    files: FileArgs,
    /// Print the rendered MachineConfig itself, including its secrets, in place of a summary. With
    /// --node, print the same as without, as data
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

pub(crate) fn run(args: &Args, cluster: &ClusterArgs, output: &mut Output) -> anyhow::Result<Exit> {
    if let Some(node_name) = &args.node {
        return node::run(node_name, args, cluster, output);
    }
    let snapshot = args.files.read_files_or_cluster(cluster, output)?;
    let pool = snapshot.pool(&args.pool)?;

    let rendered = render_or_fail(&snapshot, &pool, output)?;

    match args.output {
        Some(format) => output.page.data(format, &rendered.to_machine_config())?,
        None => print_summary(&mut output.page, &snapshot, &pool, &rendered),
    }
    Ok(Exit::Success)
}

/// Renders a pool, and reports every problem of its sources and of their merge.
pub(super) fn render_or_fail(
    snapshot: &Snapshot,
    pool: &Pool,
    output: &mut Output,
) -> anyhow::Result<Rendered> {
    let sources = snapshot.sources_of(pool);
    if sources.is_empty() {
        // If the files could not be read, an error that nothing matches would only distract.
        output.fail_on_errors()?;
        ensure!(
            snapshot.sources().next().is_some(),
            "there is no MachineConfig to render; check the paths, or add -R"
        );
    }

    for source in sources {
        output.problems.extend(snapshot.problems_of(source));
    }
    let rendered = snapshot.render(pool, &mut output.problems);
    output.fail_on_errors()?;
    let mut rendered = rendered.context("the pool cannot be rendered")?;
    if lacks_secret_versions(&rendered.host) {
        rendered.name = unknown_name(pool.name());
    }
    Ok(rendered)
}

fn print_summary(page: &mut Page, snapshot: &Snapshot, pool: &Pool, rendered: &Rendered) {
    let sources = counted(snapshot.sources_of(pool).len(), "MachineConfig");
    page.span(BOLD, &rendered.name);
    page.line(PLAIN, format!(", from {sources}"));

    let items = rendered.host.items();
    if items.is_empty() {
        page.line(PLAIN, "It sets nothing.");
        return;
    }

    let provenance = snapshot.provenance(pool);
    let mut table = Table::with_header(["ITEM", "DETAILS", "SET BY"]);
    for item in &items {
        let description = describe_item(&rendered.host, item).unwrap_or_default();
        let details = describe_attributes(&description);
        let set_by = describe_setters(item, &provenance);
        table.add_row(PLAIN, [&item.to_string(), &details, &set_by]);
    }
    page.blank_line();
    table.print(page, "");
}

fn describe_setters(item: &Item, provenance: &Provenance) -> String {
    let setters = provenance.setters(item);
    if setters.is_empty() {
        return "the cluster".to_owned();
    }
    let names: Vec<_> = setters.iter().map(setter_name).collect();
    names.join(", ")
}
