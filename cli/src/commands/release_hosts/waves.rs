//! Releases hosts, wave after wave.

use std::time::Duration;

use anyhow::{Context, ensure};
use mco_crds::parsed::NodeSummary;
use mco_crds::text::counted;

use super::order::Order;
use super::pod::{ReleasePod, outcome_of};
use super::{daemons, marks};
use crate::input::Connection;
use crate::output::Output;
use crate::output::style::{BOLD, PLAIN, RED, YELLOW};

pub(super) struct Releaser<'a> {
    connection: &'a Connection,
    pod: &'a ReleasePod,
    timeout: Duration,
    released_hosts: usize,
}

impl<'a> Releaser<'a> {
    pub(super) fn new(connection: &'a Connection, pod: &'a ReleasePod, timeout: Duration) -> Self {
        Self {
            connection,
            pod,
            timeout,
            released_hosts: 0,
        }
    }

    /// Stops after the first wave with a failure, since its cause may lie in every host.
    pub(super) fn release(mut self, order: &Order, output: &mut Output) -> anyhow::Result<()> {
        let mut waves = order.waves.iter();
        let result = waves.try_for_each(|wave| self.release_wave(wave, output));

        if self.released_hosts > 0 {
            let line = format!(
                "Released {}. Nothing was restarted, so reboot those whose configs had units, \
                 kernel arguments or KubeletConfigs.",
                counted(self.released_hosts, "host")
            );
            output.page.line(BOLD, line);
        }
        let all_hosts = counted(order.nodes().len(), "host");
        result.with_context(|| {
            format!(
                "stopped with {} of {all_hosts} released",
                self.released_hosts
            )
        })
    }

    /// Only a node's kubelet can report a pod's success. So a host that has lost its kubelet or its
    /// network through the release fails its wave too.
    fn release_wave(&mut self, wave: &[&NodeSummary], output: &mut Output) -> anyhow::Result<()> {
        daemons::wait_until_gone(self.connection, wave, self.timeout)?;
        let pods = wave.iter().map(|node| self.pod.on_node(node.name()));
        let outcomes = self.connection.run_pods(pods, self.timeout, outcome_of);

        let mut has_failed = false;
        for (node, outcome) in wave.iter().zip(outcomes) {
            match outcome.and_then(|()| self.remove_marks(node)) {
                Ok(()) => {
                    self.released_hosts += 1;
                    print_released(node, output);
                }
                Err(error) => {
                    has_failed = true;
                    let line = format!("Node {} is not released: {error:#}", node.name());
                    output.page.line(RED, line);
                }
            }
        }
        output.flush().context("cannot write the output")?;
        ensure!(!has_failed, "mend the cause, and run this again");
        Ok(())
    }

    fn remove_marks(&self, node: &NodeSummary) -> anyhow::Result<()> {
        let patched = self
            .connection
            .patch_latest_node(node.name(), marks::patch_to_remove);
        patched.context("its host is, but the Node still has our annotations")
    }
}

fn print_released(node: &NodeSummary, output: &mut Output) {
    let name = node.name();
    if node.cordoned {
        let line = format!("Node {name} is released, and stays cordoned until you uncordon it.");
        output.page.line(YELLOW, line);
    } else {
        output.page.line(PLAIN, format!("Node {name} is released."));
    }
}
