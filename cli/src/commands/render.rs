//! `render`: what would this pool's config be?

use anyhow::{Context, ensure};
use mco_render::Rendered;
use serde_json::json;

use crate::input::{ClusterArgs, Files, State};
use crate::output::changes::attributes_text;
use crate::output::{Format, Output, Style, counted};

/// Merge a pool's MachineConfigs: exactly those in the files or, with no -f, the cluster's
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kubectl mco render --pool worker -f manifests/ -o yaml")]
pub(crate) struct Args {
    /// The pool: master, worker, or one whose MachineConfigPool is in the files
    #[arg(short, long, default_value = "worker")]
    pool: String,
    #[command(flatten)]
    files: Files,
    /// Print the rendered MachineConfig itself, secrets and all, in place of a summary
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

pub(crate) fn run(args: &Args, cluster: &ClusterArgs, output: &mut Output) -> anyhow::Result<u8> {
    let state = args.files.or_cluster(cluster, output)?;
    let rendered = render(&state, &args.pool, output)?;
    if let Some(format) = args.output {
        output
            .page
            .data(format, &json!(rendered.to_machine_config()));
        return Ok(0);
    }

    let pool = state.pool(&args.pool)?;
    let inputs = state
        .inputs(&pool)
        .ok()
        .context("the pool has no selector")?;
    let provenance = inputs.provenance();
    output.page.spans(&[
        (Style::Bold, &rendered.name),
        (
            Style::Plain,
            &format!(
                ", from {}",
                counted(inputs.sources().len(), "MachineConfig")
            ),
        ),
    ]);
    let row = |item| {
        let setters: Vec<_> = provenance
            .setters(&item)
            .iter()
            .map(|setter| setter.config.as_str())
            .collect();
        let details = rendered
            .host
            .describe(&item)
            .as_ref()
            .map(attributes_text)
            .unwrap_or_default();
        (
            Style::Plain,
            vec![
                item.to_string(),
                details,
                if setters.is_empty() {
                    "the cluster".into()
                } else {
                    setters.join(", ")
                },
            ],
        )
    };
    let rows: Vec<_> = rendered.host.items().into_iter().map(row).collect();
    if rows.is_empty() {
        output.page.line(Style::Plain, "It sets nothing.");
    } else {
        output.page.gap();
        output.page.table(
            "",
            &[
                vec![(
                    Style::Dim,
                    vec!["ITEM".into(), "DETAILS".into(), "SET BY".into()],
                )],
                rows,
            ]
            .concat(),
        );
    }
    Ok(0)
}

/// Renders a pool with all its sources' warnings, or fails with all errors.
pub(crate) fn render(state: &State, pool: &str, output: &mut Output) -> anyhow::Result<Rendered> {
    let pool = state.pool(pool)?;
    let sources = state
        .inputs(&pool)
        .map(|inputs| inputs.sources().to_vec())
        .unwrap_or_default();
    // When the files could not be read, "nothing matches" would only distract.
    if sources.is_empty() {
        output.check()?;
        ensure!(
            state.sources().next().is_some(),
            "there is no MachineConfig to render; check the paths, or add -R"
        );
    }
    output
        .problems
        .extend(sources.iter().flat_map(|source| state.problems_of(source)));
    let rendered = state.render(&pool, state.images(pool.name()), &mut output.problems);
    output.check()?;
    rendered.context("the pool cannot be rendered")
}
