//! Structured logs on standard error.

use anyhow::Context;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::args::LogFormat;

pub(super) fn init(format: LogFormat) -> anyhow::Result<()> {
    let filter = match std::env::var("RUST_LOG")
        .ok()
        .filter(|setting| !setting.is_empty())
    {
        Some(setting) => setting
            .parse::<Targets>()
            .context("set RUST_LOG to a level such as debug")?,
        None => Targets::new().with_default(LevelFilter::INFO),
    };
    // The client repeats errors that we explain, and can quote whole objects with their file contents.
    let filter = filter.with_target("kube", LevelFilter::OFF);
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_target(false);
    let lines = match format {
        LogFormat::Text => lines.boxed(),
        LogFormat::Json => lines.json().flatten_event(true).boxed(),
    };
    Ok(tracing_subscriber::registry()
        .with(lines)
        .with(filter)
        .try_init()?)
}
