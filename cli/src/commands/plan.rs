//! `plan`: if I apply or delete these, what happens?

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::Timestamp;
use mco_crds::names::condition;
use mco_crds::parsed::Policy;
use mco_manifests::{Kind, Object, Problem};
use mco_render::Severity;
use mco_render::plan::Disruption;
use mco_rollout::RolloutState;
use serde_json::{Value, json};

use super::validate;
use crate::forecast::{NodeForecast, PoolForecast, forecast};
use crate::input::{self, ClusterArgs, Files, State};
use crate::output::changes::{Comparison, actions_json, actions_text, item_json};
use crate::output::{Format, Output, Page, Style, counted, listing};

/// The most waves, nodes in a wave, and causes that the text names. JSON has them all.
const LISTED: usize = 10;

/// Show which pools and nodes would change if files were applied or deleted. Exits 0 if none would, 1 if some would,
/// and 2 on an error
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  kubectl mco plan -f chrony.yaml --diff\n  kubectl mco plan --delete mc/50-worker-chrony --dump cluster.yaml"
)]
pub(crate) struct Args {
    #[command(flatten)]
    files: Files,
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

pub(crate) fn run(args: &Args, cluster: &ClusterArgs, output: &mut Output) -> anyhow::Result<u8> {
    let applied = input::read(&args.files.paths, args.files.recursive, output);
    let (by_name, paths): (Vec<_>, Vec<_>) = args
        .delete
        .iter()
        .cloned()
        .partition(|what| named(what).is_some());
    let mut deleted = input::read(&paths, args.files.recursive, output);
    by_name
        .iter()
        .filter_map(|what| named(what))
        .for_each(|object| deleted.put(object));
    output.check()?;
    let is_ours =
        |object: &std::rc::Rc<Object>| ![Kind::ConfigMap, Kind::Node].contains(&object.kind);
    if !applied
        .objects
        .values()
        .chain(deleted.objects.values())
        .any(is_ours)
    {
        output.problems.push(Problem::new(
            Severity::Warning,
            "the files hold no MachineConfig and no pool",
            "check the paths, or add -R",
        ));
    }

    let before = cluster.read(true, output)?;
    let mut after = before.clone();
    deleted
        .objects
        .values()
        .for_each(|object| after.delete(object, &mut output.problems));
    applied
        .objects
        .values()
        .for_each(|object| after.apply(object, &mut output.problems));
    check_applied(&after, &applied, &mut output.problems);
    let pools = forecast(&before, &after, &mut output.problems);
    output.check()?;
    caveats(&before, &pools, &mut output.problems);

    let deleted_pools: Vec<_> = before
        .pools()
        .map(|pool| pool.name().to_owned())
        .filter(|name| after.pool(name).is_err())
        .collect();
    let changed = !pools.is_empty() || !deleted_pools.is_empty();
    match args.output {
        Some(format) => {
            let pools: Vec<_> = pools
                .iter()
                .map(|pool| pool_json(pool, output.show_secrets))
                .collect();
            let plan = json!({"changed": changed, "pools": pools, "deletedPools": deleted_pools, "warnings": output.tidy_problems()});
            output.page.data(format, &plan);
        }
        None => {
            deleted_pools.iter().for_each(|name| {
                output
                    .page
                    .line(Style::Bold, format!("Pool {name} is deleted."))
            });
            pools.iter().for_each(|pool| {
                print_pool(&mut output.page, pool, args.diff, output.show_secrets)
            });
            print_total(&mut output.page, &pools);
        }
    }
    Ok(changed.into())
}

/// `mc/NAME` or `mcp/NAME`, unless there is a file of that name.
fn named(what: &std::path::Path) -> Option<Object> {
    let (kind, name) = super::diff::reference(what.to_str().filter(|_| !what.exists())?)?;
    Some(Object::new(kind, json!({"metadata": {"name": name}})))
}

/// The files' own problems. Those of the rest of the cluster matter only where they stop a render.
fn check_applied(after: &State, applied: &mco_manifests::Manifests, problems: &mut Vec<Problem>) {
    let pools: Vec<_> = after.pools().collect();
    for source in applied
        .of(Kind::MachineConfig)
        .filter_map(|object| after.source(&object.name))
    {
        problems.extend(
            after
                .problems_of(source)
                .chain(validate::unselected(after, source, &pools)),
        );
    }
    applied
        .of(Kind::RolloutPolicy)
        .for_each(|policy| validate::check_policy(after, policy, problems));
    for pool in pools
        .iter()
        .filter(|pool| applied.get(Kind::MachineConfigPool, pool.name()).is_some())
    {
        validate::check_pool(pool, problems);
    }
}

fn caveats(before: &State, pools: &[PoolForecast], problems: &mut Vec<Problem>) {
    if before.nodes.is_empty() && !pools.is_empty() {
        problems.push(Problem::new(
            Severity::Warning,
            "no nodes are known, so none are listed",
            "add the nodes to the dump",
        ));
    }
    for pool in pools.iter().filter_map(|pool| before.pool(&pool.name).ok()) {
        let mut conditions = pool.object.value["status"]["conditions"]
            .as_array()
            .into_iter()
            .flatten();
        if conditions
            .any(|found| found["type"] == condition::RENDER_BLOCKED && found["status"] == "True")
        {
            let (problem, remedy) = (
                "the version gate is closed",
                "this change waits for the upgrade, and rolls out together with it",
            );
            problems.push(pool.object.problem(Severity::Warning, &[], problem, remedy));
        }
    }
}

fn comparison(pool: &PoolForecast, show_secrets: bool) -> Comparison<'_> {
    Comparison {
        old: &pool.old,
        new: &pool.new,
        plan: &pool.plan,
        show_secrets,
    }
}

fn wave_count(pool: &PoolForecast) -> usize {
    pool.nodes
        .iter()
        .filter_map(|node| node.wave)
        .max()
        .unwrap_or(0)
}

fn pool_json(pool: &PoolForecast, show_secrets: bool) -> Value {
    let node = |node: &NodeForecast| {
        json!({
            "name": node.name, "from": node.from, "joinsFrom": node.joins_from, "wave": node.wave,
            "canary": node.is_canary, "held": node.is_held,
            "disruption": node.disruption.to_string(), "actions": actions_json(&node.actions),
        })
    };
    json!({
        "name": pool.name, "from": pool.from, "to": pool.to, "paused": pool.paused, "atOnce": pool.at_once,
        "disruption": pool.plan.disruption().to_string(), "actions": actions_json(&pool.plan.actions()),
        "causes": pool.plan.causes().map(|change| item_json(&change.item)).collect::<Value>(),
        "changes": comparison(pool, show_secrets).json(),
        "policy": pool.policy.as_ref().map(policy_json),
        "waves": wave_count(pool), "nodes": pool.nodes.iter().map(node).collect::<Value>(),
    })
}

fn policy_json(policy: &Policy) -> Value {
    let shut = policy.schedule.shut(Timestamp::now());
    json!({
        "soakSeconds": policy.canaries.as_ref().map(|canaries| canaries.soak.as_secs()),
        "open": shut.is_none(),
        "opensAt": shut.and_then(|shut| shut.until).map(|time| time.to_string()),
        "gates": policy.gates.iter().map(|(name, _)| name).collect::<Vec<_>>(),
        "onFailure": if policy.rolls_back { "Rollback" } else { "Halt" },
    })
}

fn print_policy(page: &mut Page, policy: &Policy) {
    let soak = policy
        .canaries
        .as_ref()
        .map(|canaries| format!("the canaries soak for {:#}", canaries.soak));
    let gates: Vec<_> = policy.gates.iter().map(|(name, _)| name.clone()).collect();
    let gates = (!gates.is_empty())
        .then(|| format!("each node waits for the gates {}", listing(&gates, LISTED)));
    let failure = format!(
        "a failure {}",
        if policy.rolls_back {
            "rolls the pool back"
        } else {
            "halts the rollout"
        }
    );
    page.line(
        Style::Plain,
        format!(
            "  Policy: {}",
            soak.into_iter()
                .chain(gates)
                .chain([failure])
                .collect::<Vec<_>>()
                .join("; ")
        ),
    );
    if let Some(shut) = policy.schedule.shut(Timestamp::now()) {
        let when = shut
            .until
            .map_or("not while these windows and freezes stand".into(), |time| {
                policy.schedule.show(time)
            });
        page.line(
            Style::Yellow,
            format!(
                "  Starts: {when}, {}",
                if shut.freeze.is_some() {
                    "after a freeze"
                } else {
                    "in the next window"
                }
            ),
        );
    }
}

fn print_pool(page: &mut Page, pool: &PoolForecast, diff: bool, show_secrets: bool) {
    page.gap();
    let target = match &pool.from {
        None => format!(" is new, with {}. Compared with worker:", pool.to),
        Some(_) if pool.plan.changes().is_empty() => {
            format!(" keeps {}, and moves nodes to it.", pool.to)
        }
        Some(from) => format!(": {from} -> {}", pool.to),
    };
    page.spans(&[
        (Style::Bold, &format!("Pool {}", pool.name)),
        (Style::Plain, &target),
    ]);
    comparison(pool, show_secrets).table(page);
    if diff && !pool.plan.changes().is_empty() {
        page.gap();
        comparison(pool, show_secrets).unified(page);
    }
    page.gap();
    if !pool.plan.changes().is_empty() || pool.from.is_none() {
        let causes: Vec<_> = pool
            .plan
            .causes()
            .map(|change| change.item.to_string())
            .collect();
        let because = if causes.is_empty() {
            String::new()
        } else {
            format!(", because of {}", listing(&causes, 3))
        };
        page.spans(&[
            (Style::Plain, "  Action: "),
            (Style::Bold, &actions_text(&pool.plan.actions())),
            (Style::Plain, &because),
        ]);
    }
    pool.policy
        .iter()
        .for_each(|policy| print_policy(page, policy));
    print_nodes(page, pool);
}

fn print_nodes(page: &mut Page, pool: &PoolForecast) {
    if pool.nodes.is_empty() {
        return page.line(Style::Plain, "  Nodes:  none");
    }
    let pause = if pool.paused {
        ", once the pool is unpaused"
    } else {
        ""
    };
    page.line(
        Style::Plain,
        format!(
            "  Nodes:  {}, at most {} at a time, in {}{pause}",
            pool.nodes.len(),
            pool.at_once,
            counted(wave_count(pool), "wave")
        ),
    );

    let mut waves = BTreeMap::<_, Vec<_>>::new();
    for node in &pool.nodes {
        let origin = node.joins_from.as_ref().map(|pool| {
            if pool.is_empty() {
                "from no pool".into()
            } else {
                format!("from {pool}")
            }
        });
        let notes: Vec<_> = origin
            .into_iter()
            .chain(node.is_canary.then(|| "canary".into()))
            .chain(node.is_held.then(|| "held".into()))
            .chain((node.actions != pool.plan.actions()).then(|| actions_text(&node.actions)))
            .collect();
        let text = if notes.is_empty() {
            node.name.clone()
        } else {
            format!("{} ({})", node.name, notes.join("; "))
        };
        waves.entry(node.wave).or_default().push(text);
    }
    let waiting = waves.remove(&None);
    for (wave, nodes) in (1..).zip(waves.values()).take(LISTED) {
        page.line(
            Style::Plain,
            format!("    wave {wave}: {}", listing(nodes, LISTED)),
        );
    }
    if waves.len() > LISTED {
        page.line(
            Style::Dim,
            format!("    and {} more; -o yaml lists all", waves.len() - LISTED),
        );
    }
    if let Some(nodes) = waiting {
        let until = match pool.ends.state {
            RolloutState::Held => "their hold is lifted",
            RolloutState::NoCanary => "a node can be the canary",
            RolloutState::Halted => "the failure that halts the pool is mended",
            RolloutState::UnknownConfig | RolloutState::ControlPlaneShrunk => {
                "you run kubectl mco accept"
            }
            RolloutState::OutsideWindow | RolloutState::Frozen => "a window opens",
            _ => "failed, cordoned or unready nodes recover",
        };
        page.line(
            Style::Yellow,
            format!("    waiting until {until}: {}", listing(&nodes, LISTED)),
        );
        page.line(Style::Dim, format!("    = {}", pool.ends.message));
    }
}

fn print_total(page: &mut Page, pools: &[PoolForecast]) {
    page.gap();
    if pools.is_empty() {
        return page.line(Style::Green, "No node changes.");
    }
    let all = || pools.iter().flat_map(|pool| &pool.nodes);
    let nodes = || all().filter(|node| node.wave.is_some());
    let waiting = match all().filter(|node| node.wave.is_none()).count() {
        0 => String::new(),
        count => format!(" {} must wait.", counted(count, "more node")),
    };
    let reboots = nodes()
        .filter(|node| node.disruption == Disruption::Reboot)
        .count();
    let drains = nodes()
        .filter(|node| node.disruption == Disruption::Drain)
        .count();
    let drains = if drains > 0 {
        format!(", {drains} to drain without a reboot")
    } else {
        String::new()
    };
    page.line(
        Style::Bold,
        format!(
            "Plan: {} and {} to update, {reboots} to reboot{drains}.{waiting}",
            counted(pools.len(), "pool"),
            counted(nodes().count(), "node")
        ),
    );
}
