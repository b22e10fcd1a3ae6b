//! How long `kubectl mco status` and `kubectl mco plan` take on 5,000 nodes, and how much memory.
//!
//! `cluster` creates the nodes, `floor` lists them without the CLI, and `command` runs the CLI.

mod cluster;
mod command;
mod floor;

use std::collections::BTreeMap;

use anyhow::{Context, ensure};
use mco_tests::Sandbox;
use serde_json::Value;

use self::cluster::{
    MANAGED_NODES, NODES, NODES_WITHOUT_DAEMON, PLAIN_FILE, TEMPLATED_FILE, WAVES,
};
use self::command::CliCommand;
use crate::objects::node_name;
use crate::report::Report;

/// Each turn measures the floor and then every command, so that a slow minute affects them all.
const TURNS: usize = 7;
const MAX_FLOORS: f64 = 1.2;
/// The exit status of `plan` when nodes would change.
const NODES_CHANGE: i32 = 1;

/// One command and its times so far.
struct Subject {
    name: &'static str,
    command: CliCommand,
    seconds: Vec<f64>,
}

impl Subject {
    fn new(name: &'static str, command: CliCommand) -> Self {
        Self {
            name,
            command,
            seconds: Vec::new(),
        }
    }
}

pub(crate) async fn run(report: &mut Report) -> anyhow::Result<()> {
    report.heading(&format!("The CLI on {NODES} nodes"))?;
    let sandbox = cluster::create().await?;
    let mut subjects = [
        Subject::new("status", status()),
        Subject::new("plan of a file", plain_plan(&sandbox)?),
        Subject::new("plan of a template", templated_plan(&sandbox)?),
    ];

    // These two also warm the API server up.
    check_output_of_every_node(&sandbox).await?;
    let list_bytes = floor::list_nodes(&sandbox).await?.bytes;

    let mut floor_seconds = Vec::new();
    for _ in 0..TURNS {
        floor_seconds.push(floor::list_nodes(&sandbox).await?.seconds);
        for subject in &mut subjects {
            let seconds = subject.command.measure_seconds(&sandbox).await?;
            subject.seconds.push(seconds);
        }
    }

    let floor = median(floor_seconds);
    let list_mib = list_bytes as f64 / f64::from(1 << 20);
    report.note("the floor, one list of the nodes", floor, "s")?;
    report.note("the size of that list", list_mib, "MiB")?;
    for subject in subjects {
        let name = subject.name;
        let seconds = median(subject.seconds);
        let peak_mib = subject.command.measure_peak_mib(&sandbox).await?;
        report.note(name, seconds, "s")?;
        report.at_most(name, seconds / floor, MAX_FLOORS, "floors")?;
        report.note(&format!("{name}, peak memory"), peak_mib, "MiB")?;
    }
    Ok(())
}

fn status() -> CliCommand {
    CliCommand {
        arguments: vec!["status".to_owned()],
        exit_status: 0,
        phrases: vec![
            format!("{MANAGED_NODES}/{MANAGED_NODES}  Updated"),
            format!("{NODES} nodes: {MANAGED_NODES} Updated, {NODES_WITHOUT_DAEMON} NoDaemon"),
        ],
    }
}

fn plain_plan(sandbox: &Sandbox) -> anyhow::Result<CliCommand> {
    let mut command = plan(sandbox, &cluster::plain_change())?;
    command.phrases.extend([
        format!("Action: reboot, because of {PLAIN_FILE}"),
        format!("{MANAGED_NODES} nodes to update, {MANAGED_NODES} to reboot."),
    ]);
    Ok(command)
}

fn templated_plan(sandbox: &Sandbox) -> anyhow::Result<CliCommand> {
    let mut command = plan(sandbox, &cluster::templated_change())?;
    command.phrases.extend([
        format!("restart agent.service; new output in {TEMPLATED_FILE}"),
        format!("{MANAGED_NODES} nodes to update, 0 to reboot."),
    ]);
    Ok(command)
}

fn plan(sandbox: &Sandbox, change: &Value) -> anyhow::Result<CliCommand> {
    let file = sandbox.file("change.json", change.to_string())?;
    let budget = MANAGED_NODES / WAVES;
    Ok(CliCommand {
        arguments: vec!["plan".into(), "-f".into(), file.display().to_string()],
        exit_status: NODES_CHANGE,
        phrases: vec![format!(
            "{MANAGED_NODES}, at most {budget} at a time, in {WAVES} waves"
        )],
    })
}

/// The text of a plan sums the nodes up. Its JSON shows whether each one has its own output.
async fn check_output_of_every_node(sandbox: &Sandbox) -> anyhow::Result<()> {
    let mut command = templated_plan(sandbox)?;
    command.arguments.push("--output=json".to_owned());
    command.phrases.clear();
    let plan: Value = serde_json::from_str(&command.output(sandbox).await?)?;

    let mut diffs = BTreeMap::new();
    let outcomes = plan["pools"][0]["outcomes"].as_array();
    for outcome in outcomes.context("the plan has no outcomes")? {
        let node = outcome["nodes"][0].as_str().unwrap_or_default();
        let diff = outcome["outputs"][0]["diff"].as_str().unwrap_or_default();
        diffs.insert(node.to_owned(), diff);
    }
    for index in NODES_WITHOUT_DAEMON..NODES {
        let name = node_name(index);
        let address = cluster::address(index);
        let rack = cluster::rack(index);
        let line = format!("+listen {address} in {rack}\n");
        let diff = diffs.get(&name).copied().unwrap_or_default();
        ensure!(diff.ends_with(&line), "the plan gives {name} {diff:?}");
    }
    Ok(())
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
