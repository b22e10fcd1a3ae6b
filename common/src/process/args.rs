//! The flags that all processes share, and the parsers of their values.
//!
//! Clap turns the doc comments on the flags into the text of `--help`.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::NonEmptyStringValueParser;
use clap::{ArgAction, Args, ValueEnum};
use mco_crds::names;

/// The longest value of a duration flag. A value is rounded down to whole hours for this check, so
/// `24h59m` still passes.
const MAX_DURATION_HOURS: u64 = 24;
const SECONDS_PER_HOUR: u64 = 3600;
const MAX_NAMESPACE_LENGTH: usize = 63;

pub(crate) const DURATION_FLAG_REMEDY: &str =
    "write a time of up to a day with its unit, such as 0s, 500ms or 1m30s";

/// The flags of every `start`.
#[derive(Args, Clone, Debug)]
pub struct StartArgs {
    /// The kubeconfig to use [default: the pod's own account, then $KUBECONFIG]
    #[arg(long, value_name = "FILE")]
    pub(crate) kubeconfig: Option<PathBuf>,

    /// The namespace of our Leases and ConfigMap
    #[arg(long, default_value = names::NAMESPACE, value_parser = parse_namespace)]
    pub(crate) namespace: String,

    /// Where to serve /metrics, /healthz and /readyz, such as :8797 [default: nowhere]
    #[arg(long, value_name = "ADDRESS", value_parser = parse_listen_address)]
    pub(crate) metrics_listen_address: Option<SocketAddr>,

    /// Work only while holding the Lease. Turn it off only if no second copy can ever run
    #[arg(
        long,
        value_name = "BOOL",
        default_value_t = true,
        action = ArgAction::Set,
        num_args = 0..=1,
        default_missing_value = "true"
    )]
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

    /// The version that this process reports as its own.
    pub fn build_version(&self) -> &str {
        self.version.get()
    }
}

/// The compiled-in version, and the hidden flag with which tests and the demo override it.
#[derive(Args, Clone, Debug)]
pub struct BuildVersion {
    #[arg(
        long,
        hide = true,
        default_value = env!("CARGO_PKG_VERSION"),
        value_parser = NonEmptyStringValueParser::new()
    )]
    build_version: String,
}

impl BuildVersion {
    /// The version that this process reports as its own.
    pub fn get(&self) -> &str {
        &self.build_version
    }
}

#[derive(ValueEnum, Clone, Copy, Debug)]
pub(crate) enum LogFormat {
    Text,
    Json,
}

/// The value of a flag is not a length of time, or is too long.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{DURATION_FLAG_REMEDY}")]
#[non_exhaustive]
pub struct InvalidDurationFlag;

/// Parses a flag's value such as `5s` or `1m30s`, of up to a day. Only `0` needs no unit.
pub fn parse_duration_flag(text: &str) -> Result<Duration, InvalidDurationFlag> {
    if text == "0" {
        return Ok(Duration::ZERO);
    }
    let Ok(duration) = mco_crds::duration::parse(text) else {
        return Err(InvalidDurationFlag);
    };

    let whole_hours = duration.as_secs() / SECONDS_PER_HOUR;
    if whole_hours > MAX_DURATION_HOURS {
        return Err(InvalidDurationFlag);
    }
    Ok(duration)
}

#[derive(Debug, thiserror::Error)]
#[error("write an IP address and a port, such as 127.0.0.1:8797, or :8797 for all addresses")]
struct InvalidListenAddress;

/// Parses `IP:PORT`, `localhost:PORT`, or `:PORT` for all addresses.
fn parse_listen_address(text: &str) -> Result<SocketAddr, InvalidListenAddress> {
    let address = match text.split_once(':') {
        Some(("", port)) => format!("[::]:{port}"),
        Some(("localhost", port)) => format!("127.0.0.1:{port}"),
        _ => text.to_owned(),
    };
    address.parse().map_err(|_| InvalidListenAddress)
}

#[derive(Debug, thiserror::Error)]
#[error("write up to 63 lower-case letters, digits and dashes")]
struct InvalidNamespace;

fn parse_namespace(text: &str) -> Result<String, InvalidNamespace> {
    let has_valid_length = (1..=MAX_NAMESPACE_LENGTH).contains(&text.len());
    let has_valid_characters = text
        .bytes()
        .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
    if !has_valid_length || !has_valid_characters {
        return Err(InvalidNamespace);
    }
    Ok(text.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_flag_takes_a_bare_zero_and_anything_below_25_hours() {
        for (text, seconds) in [("0", 0), ("1m30s", 90), ("24h", 86_400), ("24h59m", 89_940)] {
            let expected = Duration::from_secs(seconds);

            assert_eq!(parse_duration_flag(text), Ok(expected), "{text}");
        }
    }

    #[test]
    fn a_duration_flag_refuses_other_bare_numbers_and_times_out_of_range() {
        for text in ["5", "-1s", "25h"] {
            assert_eq!(
                parse_duration_flag(text),
                Err(InvalidDurationFlag),
                "{text}"
            );
        }
    }
}
