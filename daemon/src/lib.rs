//! `machine-config-daemon`: applies a rendered config to one host.
//!
//! [`node`] talks to the cluster, and drives the transaction in [`host`]. That gets its paths from [`layout`] and its
//! commands from [`os`], and acts through [`disk`] and [`system`], which reach nothing outside the root.

mod checkpoint;
mod disk;
mod host;
mod layout;
mod node;
mod os;
mod system;

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use clap::{Args, Parser};
use k8s_openapi::api::core::v1::Node;
use mco_common::{Component, Context, Need, StartArgs};
use mco_crds::{MachineConfig, MachineConfigNode, MachineConfiguration, names};
use prometheus_client::registry::Registry;

use crate::host::{Host, Standing};
#[cfg(feature = "model")]
pub use crate::node::model;
use crate::node::{Metrics, Options};

/// Applies the rendered MachineConfig that its Node is aimed at to one host, as a transaction.
#[derive(Parser)]
#[command(version)]
enum Cli {
    /// Run against a cluster until stopped
    #[command(mut_arg("leader_elect", |flag| flag.hide(true)), mut_arg("namespace", |flag| flag.hide(true)))]
    Start(Start),
    /// Restore every backup and remove the daemon's state from a host. Stop its daemon first
    Release(RootFlag),
    /// Undo the update under way, if there is one. The undo timer runs this
    #[command(hide = true)]
    Undo,
    #[command(hide = true)]
    Enter {
        root: PathBuf,
        program: OsString,
        arguments: Vec<OsString>,
    },
}

#[derive(Args)]
struct RootFlag {
    /// The host's root file system. Nothing outside it is touched
    #[arg(long, value_name = "DIR")]
    root: PathBuf,
}

#[derive(Args)]
struct Start {
    /// The name of this host's Node
    #[arg(long, value_name = "NAME", env = "NODE_NAME", value_parser = node_name)]
    node_name: String,
    #[command(flatten)]
    root: RootFlag,
    /// How long after a restart or a reboot the daemon has to reach the API server, before the host undoes the update
    #[arg(long, value_name = "TIME", default_value = "10m", value_parser = undo_time, allow_hyphen_values = true)]
    undo_after: Duration,
    /// Put drifted files back, in place of reporting the node as degraded
    #[arg(long)]
    repair_drift: bool,
    #[command(flatten)]
    common: StartArgs,
}

fn node_name(name: &str) -> Result<String, &'static str> {
    let is_valid = name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name
            .bytes()
            .all(|c| matches!(c, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.'));
    is_valid
        .then(|| name.into())
        .ok_or("write the name that kubectl get nodes shows")
}

fn undo_time(text: &str) -> Result<Duration, &'static str> {
    Some(mco_common::duration(text)?)
        .filter(|time| time.as_secs() >= 5)
        .ok_or("write 5s or more")
}

/// The program.
pub fn main() -> ExitCode {
    mco_common::main(|cli| match cli {
        Cli::Start(Start {
            node_name,
            root,
            undo_after,
            repair_drift,
            common,
        }) => {
            let host = Arc::new(Host::open(&root.root)?);
            let _occupied = host.occupy()?;
            let options = Arc::new(Options {
                node: node_name,
                undo_after,
                repair_drift,
            });
            mco_common::run(
                &common,
                &Daemon {
                    metrics: Metrics::new(host.root()),
                    host,
                    options,
                },
            )
        }
        Cli::Release(RootFlag { root }) => say(&match Host::open(&root)?.release()? {
            Some(config) => format!(
                "Released {root:?} from config {config}. Nothing was restarted; reboot it if that config had units or kernel arguments."
            ),
            None => format!("The daemon has no state on {root:?}, so there is nothing to release."),
        }),
        Cli::Undo => undo(&Host::open("/".as_ref())?),
        Cli::Enter {
            root,
            program,
            arguments,
        } => match system::program::enter(&root, &program, &arguments)? {},
    })
}

fn undo(host: &Host) -> anyhow::Result<()> {
    match host.undo()? {
        Standing::Undone(failure) => say(&failure.reason),
        Standing::RebootDue(Some(failure)) => host
            .reboot()
            .and(say(&format!("{}; rebooting", failure.reason))),
        _ => say("No update is under way."),
    }
}

fn say(line: &str) -> anyhow::Result<()> {
    Ok(writeln!(std::io::stdout(), "{line}")?)
}

struct Daemon {
    host: Arc<Host>,
    options: Arc<Options>,
    metrics: Metrics,
}

impl Component for Daemon {
    const NAME: &'static str = "machine-config-daemon";
    const ELECTS: bool = false;

    fn needs(&self) -> Vec<Need> {
        let node = &self.options.node;
        vec![
            Need::of::<Node>(&["list", "watch", "patch"]).named(node),
            Need::of::<MachineConfig>(&["get"]),
            Need::of::<MachineConfiguration>(&["get"]).named(names::MACHINE_CONFIGURATION),
            Need::of::<MachineConfigNode>(&["get", "create", "patch"]).named(node),
            Need::status_of::<MachineConfigNode>().named(node),
            Need::events(),
        ]
    }

    fn register(&self, registry: &mut Registry) {
        self.metrics.register(registry);
    }

    fn start(&self, context: &mut Context) {
        if !self.host.root().is_privileged() {
            tracing::warn!("not running as root, so files do not get their owners");
        }
        node::start(
            context,
            self.host.clone(),
            self.options.clone(),
            self.metrics.clone(),
        );
    }
}
