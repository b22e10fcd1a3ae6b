//! Reads from /proc what a process has used so far.

use std::fs;

use anyhow::{Context, bail};
use mco_tests::Process;

/// /proc counts CPU time in hundredths of a second on every architecture.
const TICKS_PER_SECOND: f64 = 100.0;
/// The positions of `utime` and `stime` among the fields of `stat` that follow the program's name.
const CPU_TIME_FIELDS: [usize; 2] = [11, 12];

/// The most resident memory that the process has had.
pub(crate) fn peak_memory_mib(process: &Process) -> anyhow::Result<f64> {
    let kib = read_number(process, "status", "VmHWM:")?;
    Ok(kib / 1024.0)
}

pub(crate) fn bytes_written_to_disk(process: &Process) -> anyhow::Result<f64> {
    read_number(process, "io", "write_bytes:")
}

/// The sum of the process's user time and system time.
pub(crate) fn cpu_seconds(process: &Process) -> anyhow::Result<f64> {
    // The program's name is in parentheses, and may itself contain spaces and parentheses.
    let stat = read_proc_file(process, "stat")?;
    let after_name = stat.rsplit(')').next().unwrap_or_default();
    let fields: Vec<&str> = after_name.split_whitespace().collect();

    let mut ticks = 0.0;
    for index in CPU_TIME_FIELDS {
        let field = fields.get(index).context("/proc has no CPU time")?;
        ticks += field.parse::<f64>()?;
    }
    Ok(ticks / TICKS_PER_SECOND)
}

/// Returns the number that follows `key` at the start of a line.
fn read_number(process: &Process, file: &str, key: &str) -> anyhow::Result<f64> {
    for line in read_proc_file(process, file)?.lines() {
        if let Some(rest) = line.strip_prefix(key)
            && let Some(word) = rest.split_whitespace().next()
            && let Ok(number) = word.parse()
        {
            return Ok(number);
        }
    }
    bail!("/proc has no {key}")
}

fn read_proc_file(process: &Process, file: &str) -> std::io::Result<String> {
    fs::read_to_string(format!("/proc/{}/{file}", process.id()))
}
