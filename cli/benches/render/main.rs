//! Measures `kubectl-mco render` and `validate -R` from outside, each on one input and on ten times
//! as much, and then times the refusal of each input that is past a limit.
//!
//! `cargo bench -p kubectl-mco -- DIR` renders the workers' MachineConfigs in `DIR` in place of
//! generated ones.

mod configs;
mod hostile;
mod repository;

use std::env;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use nix::sys::resource::{UsageWho, getrusage};
use serde_json::Value;

const BINARY: &str = env!("CARGO_BIN_EXE_kubectl-mco");
const RENDER_RUNS: usize = 41;
const VALIDATION_TURNS: usize = 5;

const REPOSITORY_FILES: usize = 5000;
const MAX_VALIDATION_TIME: Duration = Duration::from_secs(2);
const MAX_TIME_RATIO: f64 = 12.0;

/// With this flag and a folder, the benchmark renders the folder once and prints the peak memory.
///
/// The kernel reports only the highest peak among all children of a process. Each figure therefore
/// needs a new parent, and the benchmark starts itself to be that parent.
const MEASURE_MEMORY_FLAG: &str = "--measure-memory";

struct Measurement {
    median_time: Duration,
    peak_memory_kib: f64,
}

fn main() -> anyhow::Result<()> {
    // `cargo bench` adds `--bench` to the user's arguments.
    let mut arguments: Vec<String> = env::args().skip(1).collect();
    arguments.retain(|argument| argument != "--bench");

    let configs = match arguments.as_slice() {
        [flag, folder] if flag == MEASURE_MEMORY_FLAG => {
            return print_peak_memory(Path::new(folder));
        }
        [folder, ..] => configs::read(folder),
        [] => configs::generate(),
    };

    let scratch = tempfile::tempdir()?;
    report_scaling(&configs, scratch.path())?;
    report_validation(scratch.path())?;
    report_refusals(scratch.path())
}

/// Fails if a target is missed.
fn report_validation(scratch: &Path) -> anyhow::Result<()> {
    let [small, large] =
        median_validation_times([REPOSITORY_FILES, 10 * REPOSITORY_FILES], scratch)?;

    let ratio = large.div_duration_f64(small);
    println!("ten times the files: {ratio:.1} times the time\n");
    ensure!(
        small < MAX_VALIDATION_TIME,
        "the target is {MAX_VALIDATION_TIME:?}"
    );
    ensure!(
        ratio <= MAX_TIME_RATIO,
        "the target is {MAX_TIME_RATIO} times"
    );
    Ok(())
}

/// A machine's speed drifts. So the two repositories take turns, and in each turn the small one is
/// validated as often as it takes to read as many files as the large one has.
fn median_validation_times(
    file_counts: [usize; 2],
    scratch: &Path,
) -> anyhow::Result<[Duration; 2]> {
    let folders = file_counts.map(|count| scratch.join(format!("repository-{count}")));
    for (count, folder) in file_counts.iter().zip(&folders) {
        repository::write(*count, folder)?;
    }

    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..VALIDATION_TURNS {
        for index in 0..folders.len() {
            let repetitions = file_counts[1] / file_counts[index];
            let started = Instant::now();
            for _ in 0..repetitions {
                run(&["validate", "--strict", "-R"], &folders[index])?;
            }
            times[index].push(started.elapsed() / u32::try_from(repetitions)?);
        }
    }

    let medians = times.map(median);
    for (count, time) in file_counts.iter().zip(medians) {
        println!(
            "{count:>5} files validated: {:7.1} ms",
            time.as_secs_f64() * 1e3
        );
    }
    Ok(medians)
}

fn report_scaling(configs: &[Value], scratch: &Path) -> anyhow::Result<()> {
    let small = measure_and_report(configs, 1, scratch)?;
    let large = measure_and_report(configs, 10, scratch)?;

    let time_ratio = large.median_time.div_duration_f64(small.median_time);
    let memory_ratio = large.peak_memory_kib / small.peak_memory_kib;
    println!(
        "ten times the input: {time_ratio:.1} times the time, {memory_ratio:.1} times the memory\n"
    );
    Ok(())
}

fn measure_and_report(
    configs: &[Value],
    copies: usize,
    scratch: &Path,
) -> anyhow::Result<Measurement> {
    let folder = scratch.join(format!("times-{copies}"));
    configs::write_copies(configs, copies, &folder)?;

    let measurement = Measurement {
        median_time: median_time(RENDER_RUNS, || render(&folder))?,
        peak_memory_kib: peak_memory_kib(&folder)?,
    };
    println!(
        "{:>5} MachineConfigs: {:7.1} ms, {:5.1} MiB",
        configs.len() * copies,
        measurement.median_time.as_secs_f64() * 1e3,
        measurement.peak_memory_kib / 1024.0
    );
    Ok(measurement)
}

fn report_refusals(scratch: &Path) -> anyhow::Result<()> {
    for case in hostile::write_cases(scratch)? {
        let started = Instant::now();
        let output = Command::new("/bin/sh")
            .args(["-c", &case.script, BINARY])
            .current_dir(scratch)
            .output()?;
        let milliseconds = started.elapsed().as_millis();

        ensure!(
            String::from_utf8_lossy(&output.stderr).contains(case.expected_error),
            "{} was not refused as it should be",
            case.name
        );
        println!("refused in {milliseconds:4} ms: {}", case.name);
    }
    Ok(())
}

fn median_time(runs: usize, work: impl Fn() -> anyhow::Result<()>) -> anyhow::Result<Duration> {
    let mut times = Vec::new();
    for _ in 0..runs {
        let started = Instant::now();
        work()?;
        times.push(started.elapsed());
    }
    Ok(median(times))
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}

fn peak_memory_kib(folder: &Path) -> anyhow::Result<f64> {
    let output = Command::new(env::current_exe()?)
        .arg(MEASURE_MEMORY_FLAG)
        .arg(folder)
        .output()?;
    String::from_utf8(output.stdout)?
        .trim()
        .parse()
        .context("the memory could not be measured")
}

fn print_peak_memory(folder: &Path) -> anyhow::Result<()> {
    render(folder)?;
    println!("{}", getrusage(UsageWho::RUSAGE_CHILDREN)?.max_rss());
    Ok(())
}

fn render(folder: &Path) -> anyhow::Result<()> {
    run(&["render", "-o", "json", "-f"], folder)
}

fn run(arguments: &[&str], folder: &Path) -> anyhow::Result<()> {
    let status = Command::new(BINARY)
        .args(arguments)
        .arg(folder)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .status()?;
    ensure!(
        status.success(),
        "kubectl mco {} fails on these configs; run it to see why",
        arguments[0]
    );
    Ok(())
}
