//! Times `kubectl-mco render` from outside, on one input and on ten times as much, and times each refusal.
//!
//! `cargo bench -p kubectl-mco -- DIR` takes the worker MachineConfigs in `DIR` in place of generated ones.

mod hostile;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use mco_manifests::Kind;
use nix::sys::resource::{UsageWho, getrusage};
use serde_json::{Value, json};

const BINARY: &str = env!("CARGO_BIN_EXE_kubectl-mco");
const RUNS: usize = 41;
/// Makes this program measure one run's memory, so that no earlier child's peak is in the figure.
const MEASURE: &str = "--measure-memory";

fn main() -> anyhow::Result<()> {
    let arguments: Vec<_> = std::env::args()
        .skip(1)
        .filter(|argument| argument != "--bench")
        .collect();
    if let [flag, folder] = &arguments[..]
        && flag == MEASURE
    {
        render(folder.as_ref())?;
        println!("{}", getrusage(UsageWho::RUSAGE_CHILDREN)?.max_rss());
        return Ok(());
    }
    let configs = match arguments.first() {
        Some(folder) => mco_manifests::read(&[PathBuf::from(folder)], true)
            .of(Kind::MachineConfig)
            .map(|config| config.value.clone())
            .collect(),
        None => generated(),
    };
    let scratch = tempfile::tempdir()?;
    let mut figures = Vec::new();
    for copies in [1, 10] {
        let folder = scratch.path().join(format!("times-{copies}"));
        let files = (0..copies).flat_map(|copy| {
            configs.iter().enumerate().map(move |(index, config)| {
                (format!("{copy}-{index}.yaml"), distinct(config, copy))
            })
        });
        mco_manifests::write_tree(&folder, files)?;
        let (time, memory) = (median(|| render(&folder))?, peak_memory(&folder)?);
        println!(
            "{:>5} MachineConfigs: {:7.1} ms, {:5.1} MiB",
            configs.len() * copies,
            time.as_secs_f64() * 1e3,
            memory / 1024.0
        );
        figures.push((time, memory));
    }
    println!(
        "ten times the input: {:.1} times the time, {:.1} times the memory\n",
        figures[1].0.div_duration_f64(figures[0].0),
        figures[1].1 / figures[0].1
    );

    for case in hostile::cases(scratch.path())? {
        let started = Instant::now();
        let output = Command::new("/bin/sh")
            .args(["-c", &case.script, BINARY])
            .current_dir(scratch.path())
            .output()?;
        ensure!(
            String::from_utf8_lossy(&output.stderr).contains(case.words),
            "{} was not refused as it should be",
            case.name
        );
        println!(
            "refused in {:4} ms: {}",
            started.elapsed().as_millis(),
            case.name
        );
    }
    Ok(())
}

fn generated() -> Vec<Value> {
    let config = |index: usize| {
        let file = json!({"path": format!("/etc/file-{index}"), "mode": 420, "contents": {"source": mco_render::data_url("a line\n".repeat(80).as_bytes())}});
        json!({
            "apiVersion": "machineconfiguration.openshift.io/v1", "kind": "MachineConfig",
            "metadata": {"name": format!("config-{index}"), "labels": {mco_crds::names::label::ROLE: "worker"}},
            "spec": {"config": {"ignition": {"version": "3.2.0"}, "storage": {"files": [file]}}},
        })
    };
    (0..80).map(config).collect()
}

/// A copy whose name, paths and units differ from those of other copies, so that the result grows with the input.
fn distinct(config: &Value, copy: usize) -> Value {
    let mut config = config.clone();
    let prefix = |value: &mut Value, with: String| {
        *value = format!("{with}{}", value.as_str().unwrap_or_default()).into()
    };
    prefix(&mut config["metadata"]["name"], format!("{copy}-"));
    for (list, key, with) in [
        ("storage/files", "path", "/"),
        ("systemd/units", "name", ""),
    ] {
        for item in config
            .pointer_mut(&format!("/spec/config/{list}"))
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten()
        {
            prefix(&mut item[key], format!("{with}{copy}"));
        }
    }
    config
}

fn render(folder: &Path) -> anyhow::Result<()> {
    let status = Command::new(BINARY)
        .args(["render", "-o", "json", "-f"])
        .arg(folder)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .status()?;
    ensure!(
        status.success(),
        "the configs do not render; see why with kubectl mco render"
    );
    Ok(())
}

fn median(run: impl Fn() -> anyhow::Result<()>) -> anyhow::Result<Duration> {
    let timed = |_| {
        let started = Instant::now();
        run().map(|()| started.elapsed())
    };
    let mut times = (0..RUNS).map(timed).collect::<anyhow::Result<Vec<_>>>()?;
    times.sort();
    Ok(times[RUNS / 2])
}

/// In KiB.
fn peak_memory(folder: &Path) -> anyhow::Result<f64> {
    let output = Command::new(std::env::current_exe()?)
        .arg(MEASURE)
        .arg(folder)
        .output()?;
    String::from_utf8(output.stdout)?
        .trim()
        .parse()
        .context("the memory could not be measured")
}
