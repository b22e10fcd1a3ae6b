//! `diff`: how do two configs differ?

use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use mco_manifests::{Kind, Object, Problem};
use mco_render::HostConfig;
use mco_render::plan::{Plan, Policy};
use serde_json::json;

use crate::input::{self, ClusterArgs, Files, State};
use crate::output::changes::Comparison;
use crate::output::{Format, Output, Style};

const EXAMPLES: &str = "\
Examples:
  kubectl mco diff old.yaml new.yaml                  two files
  kubectl mco diff --pool worker main/ branch/        two folders, each rendered
  kubectl mco diff mc/rendered-worker-... mcp/worker  a config in the cluster, and a pool's target
  kubectl mco diff mcp/worker                         what a pool last finished, and its target
  kubectl mco diff -f new.yaml                        each config in the cluster, and as the files would make it";

/// Compare two configs, with their contents decoded. Exits 0 if they mean the same, 1 if not, and 2 on an error
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The old and the new config: a file, a folder, - for standard input, mc/NAME or mcp/NAME
    #[arg(value_name = "CONFIG", num_args = 1..=2, required_unless_present = "paths", conflicts_with = "paths")]
    configs: Vec<PathBuf>,
    /// Render the files and folders for this pool, and compare the results
    #[arg(short, long, conflicts_with = "paths")]
    pool: Option<String>,
    #[command(flatten)]
    files: Files,
    /// Print the differences as data
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

struct Side {
    label: String,
    host: HostConfig,
}

pub(crate) fn run(args: &Args, cluster: &ClusterArgs, output: &mut Output) -> anyhow::Result<u8> {
    let needs_cluster = args.configs.is_empty()
        || args
            .configs
            .iter()
            .any(|config| in_cluster(config).is_some());
    let live = if needs_cluster {
        cluster.read(false, output)?
    } else {
        State::new(Default::default())
    };
    let pairs = match &args.configs[..] {
        [] => as_applied(&args.files, &live, output)?,
        [pool] => vec![rollout(pool, &live, output)?],
        [old, new, ..] => vec![[
            side(old, args, &live, output)?,
            side(new, args, &live, output)?,
        ]],
    };
    let policy = Policy::new(
        &live
            .machine_configuration(&mut output.problems)
            .node_disruption_policy,
    );
    output.check()?;

    let (mut comparisons, show_secrets) = (Vec::new(), output.show_secrets);
    for [old, new] in &pairs {
        let plan = Plan::new(&old.host, &new.host, &policy);
        let comparison = Comparison {
            old: &old.host,
            new: &new.host,
            plan: &plan,
            show_secrets,
        };
        if plan.changes().is_empty() {
            continue;
        }
        if args.output.is_none() {
            output.page.gap();
            output
                .page
                .line(Style::Cyan, format!("diff {} {}", old.label, new.label));
            comparison.unified(&mut output.page);
        }
        comparisons
            .push(json!({"from": old.label, "to": new.label, "changes": args.output.map(|_| comparison.json())}));
    }
    let changed = !comparisons.is_empty();
    if let Some(format) = args.output {
        output.page.data(
            format,
            &json!({"changed": changed, "comparisons": comparisons}),
        );
    }
    Ok(changed.into())
}

/// Reads `mc/NAME` and `mcp/NAME`, and their long forms as `oc get -o name` prints them.
pub(crate) fn reference(text: &str) -> Option<(Kind, &str)> {
    let (resource, name) = text
        .split_once('/')
        .filter(|(_, name)| !name.is_empty() && !name.contains('/'))?;
    match resource
        .trim_end_matches(".machineconfiguration.openshift.io")
        .trim_end_matches('s')
    {
        "mc" | "machineconfig" => Some((Kind::MachineConfig, name)),
        "mcp" | "machineconfigpool" => Some((Kind::MachineConfigPool, name)),
        _ => None,
    }
}

/// What is no file names an object. A rendered config's name is plain enough without `mc/`.
fn in_cluster(config: &Path) -> Option<(Kind, &str)> {
    let text = config.to_str().filter(|_| !config.exists())?;
    reference(text).or_else(|| {
        (text.starts_with("rendered-") && !text.contains('.'))
            .then_some((Kind::MachineConfig, text))
    })
}

fn side(config: &PathBuf, args: &Args, live: &State, output: &mut Output) -> anyhow::Result<Side> {
    match in_cluster(config) {
        Some((Kind::MachineConfigPool, name)) => {
            return stored(live, &live.pool(name)?.spec.target.name, output);
        }
        Some((_, name)) => return stored(live, name, output),
        None => {}
    }
    let label = config.to_string_lossy().into_owned();
    let state = State::new(input::read(
        std::slice::from_ref(config),
        args.files.recursive,
        output,
    ));
    output.check()?;
    let configs: Vec<_> = state.manifests.of(Kind::MachineConfig).collect();
    let host = match (&args.pool, &configs[..]) {
        (_, []) => bail!("{label} holds no MachineConfig; check the path, or add -R"),
        (_, [only]) if state.source(&only.name).is_none() => meaning(&state, only, output)?,
        (Some(pool), _) => super::render::render(&state, pool, output)?.host,
        (None, [only]) => meaning(&state, only, output)?,
        (None, several) => {
            bail!(
                "{label} holds {} MachineConfigs; add --pool to compare what they render to",
                several.len()
            )
        }
    };
    Ok(Side { label, host })
}

fn stored(live: &State, name: &str, output: &mut Output) -> anyhow::Result<Side> {
    ensure!(
        !name.is_empty(),
        "the pool has no such config yet; see: oc get mcp"
    );
    let object = live
        .manifests
        .get(Kind::MachineConfig, name)
        .with_context(|| format!("the cluster has no MachineConfig {name:?}; see: oc get mc"))?;
    Ok(Side {
        label: format!("mc/{name}"),
        host: meaning(live, object, output)?,
    })
}

/// A faulty config that comes from a file is refused; one in the cluster is a fact, and may be what is being mended.
fn meaning(state: &State, config: &Object, output: &mut Output) -> anyhow::Result<HostConfig> {
    if let Some(source) = state
        .source(&config.name)
        .filter(|_| config.file().is_some() && config.value["metadata"]["uid"].is_null())
    {
        output.problems.extend(state.problems_of(source));
    }
    let host = HostConfig::read(&config.name, &config.value["spec"]);
    output.problems.extend(
        host.as_ref()
            .err()
            .into_iter()
            .flatten()
            .map(|error| Problem::of(error, config)),
    );
    output.check()?;
    Ok(host.unwrap_or_default())
}

fn rollout(pool: &Path, live: &State, output: &mut Output) -> anyhow::Result<[Side; 2]> {
    let Some((Kind::MachineConfigPool, name)) = in_cluster(pool) else {
        bail!(
            "name two configs, or one pool as mcp/NAME, or compare files with the cluster through -f"
        );
    };
    let pool = live.pool(name)?;
    let finished = pool.object.value["status"]["configuration"]["name"]
        .as_str()
        .unwrap_or_default();
    Ok([
        stored(live, finished, output)?,
        stored(live, &pool.spec.target.name, output)?,
    ])
}

fn as_applied(files: &Files, live: &State, output: &mut Output) -> anyhow::Result<Vec<[Side; 2]>> {
    let applied = input::read(&files.paths, files.recursive, output);
    let mut after = live.clone();
    let mut pairs = Vec::new();
    for config in applied.of(Kind::MachineConfig) {
        after.apply(config, &mut output.problems);
        output.problems.extend(
            after
                .source(&config.name)
                .into_iter()
                .flat_map(|source| after.problems_of(source)),
        );
        let old = Side {
            label: format!("mc/{}", config.name),
            host: live.stored(&config.name).unwrap_or_default(),
        };
        pairs.push([
            old,
            Side {
                label: config.file().unwrap_or_default().into(),
                host: after.stored(&config.name).unwrap_or_default(),
            },
        ]);
    }
    Ok(pairs)
}
