//! The flags of `create`.

use std::path::PathBuf;
use std::str::FromStr;

use crate::output::Format;

const EXAMPLES: &str = "\
Examples:
  kubectl mco create 50-worker-chrony --file /etc/chrony.conf=chrony.conf > chrony.yaml
  kubectl mco create 50-infra-tune --role infra --tree rootfs/ --unit tune.service \
--kernel-arg nosmt";

/// Print a MachineConfig for local files, units and kernel arguments. Every flag but --role can be
/// repeated
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The MachineConfig's name. Later names win, so begin with a number, as in 50-worker-chrony
    pub(super) name: String,
    /// The pool that it is for
    #[arg(long, default_value = "worker")]
    pub(super) role: String,
    /// Write the local file LOCAL to PATH, as 0644, or 0755 if it is executable; a private file
    /// stays private
    #[arg(long, value_name = "PATH=LOCAL")]
    pub(super) file: Vec<Assignment>,
    /// Write every file and link below this folder, as if it were /
    #[arg(long, value_name = "DIR")]
    pub(super) tree: Vec<PathBuf>,
    /// Give a file another mode, in octal
    #[arg(long, value_name = "PATH=MODE")]
    pub(super) mode: Vec<Assignment>,
    /// Give a file another owner than root
    #[arg(long, value_name = "PATH=USER[:GROUP]")]
    pub(super) owner: Vec<Assignment>,
    /// Add this unit file, enabled if it has an [Install] section
    #[arg(long, value_name = "LOCAL")]
    pub(super) unit: Vec<PathBuf>,
    /// Add a drop-in to a unit
    #[arg(long, value_name = "UNIT=LOCAL")]
    pub(super) dropin: Vec<Assignment>,
    /// Enable a unit
    #[arg(long, value_name = "UNIT")]
    pub(super) enable: Vec<String>,
    /// Disable a unit
    #[arg(long, value_name = "UNIT")]
    pub(super) disable: Vec<String>,
    /// Mask a unit
    #[arg(long, value_name = "UNIT")]
    pub(super) mask: Vec<String>,
    /// Add a kernel argument
    #[arg(long, value_name = "ARGUMENT", allow_hyphen_values = true)]
    pub(super) kernel_arg: Vec<String>,
    /// Let the public keys in this file log in as core
    #[arg(long, value_name = "LOCAL")]
    pub(super) ssh_key: Vec<PathBuf>,
    /// Install an OS extension
    #[arg(long, value_name = "NAME")]
    pub(super) extension: Vec<String>,
    /// Wrap this Ignition config, in JSON, in place of the flags for files, units and keys
    #[arg(
        long,
        value_name = "LOCAL",
        conflicts_with_all = [
            "file", "tree", "mode", "owner", "unit", "dropin", "enable", "disable", "mask",
            "ssh_key",
        ]
    )]
    pub(super) ignition: Option<PathBuf>,
    /// How to print the MachineConfig
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    pub(super) output: Format,
}

/// A flag's value of the form `KEY=VALUE`.
#[derive(Clone)]
pub(super) struct Assignment {
    pub(super) key: String,
    pub(super) value: String,
}

#[derive(Debug, thiserror::Error)]
#[error("write both parts, with = between them")]
pub(super) struct MissingEqualsSign;

impl FromStr for Assignment {
    type Err = MissingEqualsSign;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (key, value) = text.split_once('=').ok_or(MissingEqualsSign)?;
        Ok(Self {
            key: key.to_owned(),
            value: value.to_owned(),
        })
    }
}
