//! `wait`: has my change reached every node?
//!
//! A pool still looks `Updated` until the controller has seen a change. So the inputs are rendered here too, and only
//! a pool whose target is that result counts.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{bail, ensure};
use mco_crds::Revision;
use mco_crds::names::condition::{DEGRADED, RENDER_DEGRADED, UPDATED};
use mco_crds::names::{self};
use mco_manifests::{Kind, Manifests, Problem};
use mco_render::pool::Progress;

use crate::input::{self, ClusterArgs, Files, Pool, Reading, State};
use crate::output::{Output, Style};
use crate::progress;

/// A pool that this very change mends stays degraded for a moment, so it must stay so this long to count.
const DEGRADED_FOR: Duration = Duration::from_secs(3);

/// Wait until what is in the cluster now has reached every node. Exits 1 if a pool is degraded, or the time is up
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  kubectl apply -f chrony.yaml && kubectl mco wait -f chrony.yaml --timeout 2h"
)]
pub(crate) struct Args {
    /// The pools [default: those that the files concern, or else all]
    pools: Vec<String>,
    #[command(flatten)]
    files: Files,
    /// When to give up, such as 90s or 2h [default: never]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    timeout: Option<Duration>,
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let parsed = text
        .parse::<jiff::SignedDuration>()
        .ok()
        .and_then(|time| time.try_into().ok());
    parsed.ok_or("write a time with its unit, such as 90s or 2h")
}

enum Standing {
    Reached,
    Behind(String),
    Degraded(String),
}

pub(crate) fn run(args: &Args, cluster: &ClusterArgs, output: &mut Output) -> anyhow::Result<u8> {
    let files = input::read(&args.files.paths, args.files.recursive, output);
    output.check()?;
    // They say that generated configs are left out of a preview. Here they count.
    output.problems.clear();
    let (connection, started) = (cluster.connect()?, Instant::now());
    let (mut said, mut degraded_since) = (Vec::new(), BTreeMap::new());
    loop {
        // Each is read after what it is made from, so none can be older than that.
        let look = || {
            anyhow::Ok((
                connection.generators()?,
                connection.read(Reading::ALL, &mut Output::default())?,
            ))
        };
        let lines = match look() {
            // Updating the control plane takes the API server away now and then.
            Err(error) if !said.is_empty() => vec![format!("error: {error:#}")],
            looked => {
                let (generators, state) = looked?;
                let (mut lines, mut is_over) = (Vec::new(), true);
                for pool in concerned(&state, args, &files)? {
                    let name = pool.name();
                    let lag = unapplied(&state, &files).or_else(|| generators.lag(&state));
                    let standing = lag.map_or_else(
                        || standing(&state, &pool, &mut output.problems),
                        Standing::Behind,
                    );
                    output.check()?;
                    output.problems.clear();
                    is_over &= matches!(standing, Standing::Reached);
                    let since = degraded_since.remove(name).unwrap_or_else(Instant::now);
                    match standing {
                        Standing::Reached => lines.push(format!(
                            "pool {name}: all nodes run {}",
                            pool.spec.target.name
                        )),
                        Standing::Behind(why) => lines.push(format!("pool {name}: {why}")),
                        Standing::Degraded(why) if since.elapsed() >= DEGRADED_FOR => {
                            bail!("pool {name} is degraded: {why}")
                        }
                        Standing::Degraded(_) => {
                            degraded_since.insert(name.to_owned(), since);
                            lines.push(format!("pool {name}: degraded"));
                        }
                    }
                }
                if is_over {
                    lines
                        .iter()
                        .filter(|line| !said.contains(*line))
                        .for_each(|line| output.page.line(Style::Green, line));
                    return Ok(0);
                }
                lines
            }
        };
        lines
            .iter()
            .filter(|line| !said.contains(*line))
            .for_each(|line| output.page.line(Style::Plain, line));
        said = lines;
        output.flush();
        ensure!(
            args.timeout.is_none_or(|limit| started.elapsed() < limit),
            "the time is up; see: kubectl mco status"
        );
        connection.rest();
    }
}

fn concerned<'a>(
    state: &'a State,
    args: &Args,
    files: &Manifests,
) -> anyhow::Result<Vec<Pool<'a>>> {
    if !args.pools.is_empty() {
        return args.pools.iter().map(|name| state.pool(name)).collect();
    }
    let names: Vec<_> = files
        .of(Kind::MachineConfig)
        .map(|config| config.name.as_str())
        .collect();
    let is_only_configs = !names.is_empty()
        && names.len() == files.objects.len()
        && unapplied(state, files).is_none();
    // A config may also have left a pool, by a change of its labels.
    let is_concerned = |pool: &Pool| {
        let now = state
            .inputs(pool)
            .is_ok_and(|inputs| inputs.sources().iter().any(|it| names.contains(&it.name())));
        now || pool
            .status()
            .configuration
            .source
            .iter()
            .any(|source| names.contains(&&*source.name))
    };
    let pools: Vec<_> = state
        .pools()
        .filter(|pool| !is_only_configs || is_concerned(pool))
        .collect();
    ensure!(
        !pools.is_empty(),
        "no pool selects these MachineConfigs, so they reach no node; check their role labels"
    );
    Ok(pools)
}

fn unapplied(state: &State, files: &Manifests) -> Option<String> {
    let object = files
        .objects
        .values()
        .find(|object| state.would_change(object))?;
    Some(format!(
        "waiting for {:?} {} to be applied",
        object.kind, object.name
    ))
}

fn standing(state: &State, pool: &Pool, problems: &mut Vec<Problem>) -> Standing {
    let Some(rendered) = state.render(pool, state.images(pool.name()), problems) else {
        return Standing::Degraded("it cannot be rendered".into());
    };
    let (status, target) = (pool.status(), &pool.spec.target.name);
    let config = state
        .manifests
        .get(Kind::ControllerConfig, names::CONTROLLER_CONFIG);
    let is_current = |(from, config): (mco_crds::RenderedFrom, &mco_manifests::Object)| {
        from.controller_config == Revision::of(&config.metadata())
    };
    let is_rendered = rendered.name == *target
        && pool.rendered_from().zip(config).is_none_or(is_current)
        && pool.is_observed();
    let selectors = state.node_selectors();
    let nodes: Vec<_> = state
        .nodes
        .iter()
        .filter(|node| selectors.membership(node).pool.as_deref() == Some(pool.name()))
        .collect();

    if let Some(degraded) = status.conditions.holding(DEGRADED) {
        // What another config did, this one may be about to undo.
        let failed = || nodes.iter().filter(|node| node.progress.is_degraded());
        let is_of_another = failed().count() > 0
            && failed().all(|it| it.progress == Progress::Failed && *it.desired != *rendered.name);
        let counts = match pool.rollback() {
            Some(rollback) => rollback.from == rendered.name,
            None => {
                !is_of_another
                    || status.conditions.holds(RENDER_DEGRADED)
                    || degraded.reason.starts_with("Invalid")
            }
        };
        if counts {
            return Standing::Degraded(degraded.message.clone());
        }
    }
    let has_arrived = |node: &&mco_render::pool::Node| {
        node.progress == Progress::Unclaimed
            || node.progress == Progress::Done && *node.desired == **target
    };
    if is_rendered && status.conditions.holds(UPDATED) && nodes.iter().all(has_arrived) {
        return Standing::Reached;
    }
    let view = progress::views(state)
        .into_iter()
        .find(|view| view.name == pool.name());
    let why = view
        .iter()
        .flat_map(|view| view.notes.first())
        .map(|note| format!(". {}", note.text.replace('\n', "; ")));
    let count = match is_rendered {
        true => format!(
            "{} of {} nodes updated",
            status.updated_machine_count, status.machine_count
        ),
        false => format!("waiting for the controller to render {}", rendered.name),
    };
    Standing::Behind(count + &why.collect::<String>())
}
