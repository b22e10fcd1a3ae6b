//! The command line that all processes share.

use std::io::Write;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::builder::NonEmptyStringValueParser;
use clap::error::ErrorKind;
use clap::{ArgAction, Args, Parser, ValueEnum};
use mco_crds::names;

/// The flags of every `start`.
#[derive(Args, Clone, Debug)]
pub struct StartArgs {
    /// The kubeconfig to use [default: the pod's own account, then $KUBECONFIG]
    #[arg(long, value_name = "FILE")]
    pub(crate) kubeconfig: Option<PathBuf>,
    /// The namespace of our Leases and ConfigMap
    #[arg(long, default_value = names::NAMESPACE, value_parser = namespace)]
    pub(crate) namespace: String,
    /// Where to serve /metrics, /healthz and /readyz, such as :8797 [default: nowhere]
    #[arg(long, value_name = "ADDRESS", value_parser = listen_address)]
    pub(crate) metrics_listen_address: Option<SocketAddr>,
    /// Work only while holding the Lease. Turn it off only if no second copy can ever run
    #[arg(long, value_name = "BOOL", default_value_t = true, action = ArgAction::Set, num_args = 0..=1, default_missing_value = "true")]
    pub(crate) leader_elect: bool,
    /// How to write logs. RUST_LOG sets their level
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    pub(crate) log_format: LogFormat,
    #[command(flatten)]
    pub(crate) version: BuildVersion,
}

impl StartArgs {
    /// The namespace of our Leases and ConfigMap.
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// The version that this process claims to be.
    pub fn build_version(&self) -> &str {
        self.version.get()
    }
}

/// The compiled-in version, and the hidden flag with which tests and the demo play another.
#[derive(Args, Clone, Debug)]
pub struct BuildVersion {
    #[arg(long, hide = true, default_value = env!("CARGO_PKG_VERSION"), value_parser = NonEmptyStringValueParser::new())]
    build_version: String,
}

impl BuildVersion {
    /// The version.
    pub fn get(&self) -> &str {
        &self.build_version
    }
}

#[derive(ValueEnum, Clone, Copy, Debug)]
pub(crate) enum LogFormat {
    Text,
    Json,
}

/// Parses the command line and runs `command`. Each thing that fails is one line on standard error.
pub fn main<Cli: Parser>(command: impl FnOnce(Cli) -> anyhow::Result<()>) -> ExitCode {
    let (line, code) = match Cli::try_parse().map(command) {
        Ok(Ok(())) => return ExitCode::SUCCESS,
        Ok(Err(error)) => (format!("error: {error:#}"), 1),
        Err(help)
            if !help.use_stderr()
                || help.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand =>
        {
            help.exit()
        }
        Err(error) => {
            let text = error.to_string();
            let said = text
                .split("\n\n")
                .take_while(|part| !part.starts_with("Usage:") && !part.starts_with("For more"));
            let said = said.collect::<Vec<_>>().join(";");
            (
                format!(
                    "{}; see --help",
                    said.split_whitespace().collect::<Vec<_>>().join(" ")
                ),
                2,
            )
        }
    };
    let _ = writeln!(std::io::stderr(), "{line}");
    ExitCode::from(code)
}

/// Parses a flag such as `5s` or `1m30s`.
pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let parsed = if text == "0" {
        Some(jiff::SignedDuration::ZERO)
    } else {
        text.parse().ok()
    };
    let in_range = parsed
        .filter(|duration| duration.as_hours() <= 24)
        .and_then(|duration| duration.try_into().ok());
    in_range.ok_or("write a time of up to a day with its unit, such as 0s, 500ms or 1m30s")
}

fn listen_address(text: &str) -> Result<SocketAddr, &'static str> {
    let full = match text.split_once(':') {
        Some(("", port)) => format!("[::]:{port}"),
        Some(("localhost", port)) => format!("127.0.0.1:{port}"),
        _ => text.to_owned(),
    };
    full.parse().map_err(
        |_| "write an IP address and a port, such as 127.0.0.1:8797, or :8797 for all addresses",
    )
}

fn namespace(text: &str) -> Result<String, &'static str> {
    let valid = (1..64).contains(&text.len())
        && text
            .bytes()
            .all(|c| matches!(c, b'a'..=b'z' | b'0'..=b'9' | b'-'));
    valid
        .then(|| text.into())
        .ok_or("write up to 63 lower-case letters, digits and dashes")
}
