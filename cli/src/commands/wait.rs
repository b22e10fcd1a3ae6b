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
use mco_crds::parsed::{Node, Progress};
use mco_manifests::{Kind, Manifests, Problem};
use mco_rollout::Turn;

use crate::input::{self, ClusterArgs, Connection, Files, Generators, Pool, Reading, State};
use crate::output::{Output, Style, counted, listing};
use crate::progress::{self, PoolView};

/// A pool that this very change mends stays degraded for a moment, so a failure must last this long to count.
const FAILED_FOR: Duration = Duration::from_secs(3);
/// The most nodes that one line names.
const LISTED: usize = 10;

/// Wait until what is in the cluster now has reached every node. Exits 1 if a pool is degraded, if none of its
/// nodes has a daemon, or if the time is up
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
    /// With the nodes that have no daemon, and so are skipped.
    Reached {
        skipped: Vec<String>,
    },
    Behind(String),
    /// Waiting longer is unlikely to help. The text follows the pool's name.
    Failed(String),
}

/// What one look at the cluster found.
struct Look {
    lines: Vec<String>,
    is_over: bool,
}

struct Waiter<'a> {
    args: &'a Args,
    files: Manifests,
    /// By pool.
    failed_since: BTreeMap<String, Instant>,
}

pub(crate) fn run(args: &Args, cluster: &ClusterArgs, output: &mut Output) -> anyhow::Result<u8> {
    let files = input::read(&args.files.paths, args.files.recursive, output);
    output.check()?;
    // They say that generated configs are left out of a preview. Here they count.
    output.problems.clear();
    let connection = cluster.connect()?;
    let started = Instant::now();
    let mut waiter = Waiter {
        args,
        files,
        failed_since: BTreeMap::new(),
    };
    let mut said = Vec::new();
    loop {
        let look = match read(&connection) {
            // Updating the control plane takes the API server away now and then.
            Err(error) if !said.is_empty() => Look {
                lines: vec![format!("error: {error:#}")],
                is_over: false,
            },
            Err(error) => return Err(error),
            Ok((generators, state)) => waiter.look(&generators, &state, output)?,
        };
        let style = if look.is_over {
            Style::Green
        } else {
            Style::Plain
        };
        for line in look.lines.iter().filter(|line| !said.contains(*line)) {
            output.page.line(style, line);
        }
        if look.is_over {
            return Ok(0);
        }
        said = look.lines;
        output.flush();
        ensure!(
            args.timeout.is_none_or(|limit| started.elapsed() < limit),
            "the time is up; see: kubectl mco status"
        );
        connection.rest();
    }
}

/// Each kind is read after what it is made from, so none can be older than that.
fn read(connection: &Connection) -> anyhow::Result<(Generators, State)> {
    Ok((
        connection.generators()?,
        connection.read(Reading::ALL, &mut Output::default())?,
    ))
}

impl Waiter<'_> {
    fn look(
        &mut self,
        generators: &Generators,
        state: &State,
        output: &mut Output,
    ) -> anyhow::Result<Look> {
        let views = progress::views(state);
        let lag = unapplied(state, &self.files).or_else(|| generators.lag(state));
        let mut look = Look {
            lines: Vec::new(),
            is_over: true,
        };
        for pool in concerned(state, self.args, &self.files)? {
            let name = pool.name();
            let standing = match (&lag, views.iter().find(|view| view.name == name)) {
                (Some(lag), _) => Standing::Behind(lag.clone()),
                (None, None) => Standing::Behind("waiting for the operator to create it".into()),
                (None, Some(view)) => standing(state, &pool, view, &mut output.problems),
            };
            output.check()?;
            output.problems.clear();

            look.is_over &= matches!(standing, Standing::Reached { .. });
            let failed_since = self.failed_since.remove(name).unwrap_or_else(Instant::now);
            let line = match standing {
                Standing::Reached { skipped } if skipped.is_empty() => {
                    format!("all nodes run {}", pool.spec.target.name)
                }
                Standing::Reached { skipped } => format!(
                    "all nodes run {}, but for {} with no daemon, which it skipped: {}",
                    pool.spec.target.name,
                    counted(skipped.len(), "node"),
                    listing(&skipped, LISTED)
                ),
                Standing::Behind(why) => why,
                Standing::Failed(why) if failed_since.elapsed() >= FAILED_FOR => {
                    bail!("pool {name} {why}")
                }
                Standing::Failed(_) => {
                    self.failed_since.insert(name.to_owned(), failed_since);
                    "it may have failed; looking again".into()
                }
            };
            look.lines.push(format!("pool {name}: {line}"));
        }
        Ok(look)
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

fn standing(state: &State, pool: &Pool, view: &PoolView, problems: &mut Vec<Problem>) -> Standing {
    let Some(rendered) = state.render(pool, state.images(pool.name()), problems) else {
        return Standing::Failed("is degraded: it cannot be rendered".into());
    };
    if let Some(message) = degradation(state, pool, view, &rendered.name) {
        return Standing::Failed(format!("is degraded: {message}"));
    }
    let without_daemon = view.nodes.iter().filter(|node| node.turn == Turn::NoDaemon);
    let skipped: Vec<_> = without_daemon.map(|node| node.name.clone()).collect();
    if !skipped.is_empty() && skipped.len() == view.nodes.len() {
        let nodes = listing(&skipped, LISTED);
        return Standing::Failed(format!(
            "has no node with a daemon, so the change reached none: {nodes}; start the daemons"
        ));
    }

    let note = view
        .notes
        .first()
        .map(|note| format!(". {}", note.text.replace('\n', "; ")))
        .unwrap_or_default();
    if !has_rendered(state, pool, &rendered.name) {
        return Standing::Behind(format!(
            "waiting for the controller to render {}{note}",
            rendered.name
        ));
    }
    let have_arrived = view
        .nodes
        .iter()
        .all(|node| matches!(node.turn, Turn::Updated | Turn::NoDaemon | Turn::Leaving));
    if have_arrived && pool.status().conditions.holds(UPDATED) {
        return Standing::Reached { skipped };
    }
    Standing::Behind(format!(
        "{} of {} nodes updated{note}",
        view.updated, view.total
    ))
}

/// Whether the controller has made this config the pool's target, from the present ControllerConfig.
fn has_rendered(state: &State, pool: &Pool, config: &str) -> bool {
    let controller_config = state
        .manifests
        .get(Kind::ControllerConfig, names::CONTROLLER_CONFIG);
    let is_current = match (pool.annotations().rendered_from, controller_config) {
        (Some(from), Some(object)) => from.controller_config == Revision::of(&object.metadata()),
        _ => true,
    };
    is_current && pool.spec.target.name == config && pool.is_observed()
}

/// Why the pool is degraded, unless `config` may be about to mend that.
fn degradation(state: &State, pool: &Pool, view: &PoolView, config: &str) -> Option<String> {
    let conditions = pool.status().conditions;
    let degraded = conditions.holding(DEGRADED)?;
    let record = state.record(pool).record;
    let counts = if record.rollback.is_some() {
        record.rejection(config).is_some()
    } else {
        let is_invalid = degraded.reason.starts_with("Invalid");
        is_invalid
            || conditions.holds(RENDER_DEGRADED)
            || !have_all_failed_on_others(state, view, config)
    };
    counts.then(|| degraded.message.clone())
}

/// Whether the pool has degraded nodes, and each of them failed on a config other than this one.
fn have_all_failed_on_others(state: &State, view: &PoolView, config: &str) -> bool {
    let is_in_pool = |node: &&Node| view.nodes.iter().any(|own| own.name == node.turn.name());
    let degraded: Vec<_> = state
        .nodes
        .iter()
        .filter(|node| node.progress.is_degraded())
        .filter(is_in_pool)
        .collect();
    !degraded.is_empty()
        && degraded
            .iter()
            .all(|node| node.progress == Progress::Failed && *node.desired != *config)
}
