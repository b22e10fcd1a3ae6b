//! The deployments of an OSTree host, and the way back to one of them.

use super::command::{Command, command};
use crate::rootfs::{FinalLink, Root};

/// Drops a staged deployment and nothing else. A staged deployment always has index 0.
pub(super) const DROP_STAGED: [&str; 4] = ["ostree", "admin", "undeploy", "0"];

/// While this file exists, a shutdown discards the staged deployment instead of completing it.
const FINALIZATION_LOCK: &str = "/run/ostree/staged-deployment-locked";

/// What a host can boot. Each deployment is given by the id that the host's backend has for it.
pub(super) struct Deployments {
    pub(super) booted: String,
    /// Whether a deployment waits for the next shutdown to complete it and to put it first.
    pub(super) has_staged: bool,
    /// The complete deployments. The boot loader starts the first.
    pub(super) boot_order: Vec<String>,
}

/// The commands with which a backend changes the boot order.
pub(super) struct Reordering {
    /// Puts the booted deployment first.
    pub(super) prefer_booted: &'static [&'static str],
    /// Puts the deployment that follows the booted one first.
    pub(super) prefer_previous: &'static [&'static str],
}

impl Deployments {
    /// The commands that make the deployment `id` the next to boot, or `None` if none can.
    pub(super) fn way_back(&self, id: &str, reordering: &Reordering) -> Option<Vec<Command>> {
        let mut commands = Vec::new();
        // A staged deployment would come first at the shutdown, and `rollback` refuses to run.
        if self.has_staged {
            commands.push(command(&DROP_STAGED));
        }

        if self.boot_order.first()? == id {
            return Some(commands);
        }
        if self.booted == id {
            commands.push(command(reordering.prefer_booted));
        } else if self.previous()? == id {
            commands.push(command(reordering.prefer_previous));
        } else {
            return None;
        }
        Some(commands)
    }

    fn previous(&self) -> Option<&String> {
        let booted = self.boot_order.iter().position(|id| *id == self.booted)?;
        self.boot_order.get(booted + 1)
    }
}

/// Keeps whatever is staged next from ever being booted. Dropping it removes the lock too.
pub(super) fn lock_finalization(root: &Root) -> anyhow::Result<()> {
    let path = root.canonical(FINALIZATION_LOCK, FinalLink::Keep)?;
    root.write_file(&path, 0o640, b"")
}

pub(super) fn is_finalization_locked(root: &Root) -> bool {
    root.exists(FINALIZATION_LOCK)
}

pub(super) fn unlock_finalization(root: &Root) -> anyhow::Result<()> {
    root.remove(&root.canonical(FINALIZATION_LOCK, FinalLink::Keep)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    const DROP: &str = "ostree admin undeploy 0";

    /// The way back to the deployment "old". In `order`, a star marks the booted deployment.
    fn way_back(order: &[&str]) -> Option<Vec<String>> {
        let mut deployments = Deployments {
            booted: String::new(),
            has_staged: false,
            boot_order: Vec::new(),
        };
        for &id in order {
            if let Some(booted) = id.strip_prefix('*') {
                deployments.booted = booted.to_owned();
            }
            match id.trim_start_matches('*') {
                "staged" => deployments.has_staged = true,
                id => deployments.boot_order.push(id.to_owned()),
            }
        }

        let reordering = Reordering {
            prefer_booted: &["booted"],
            prefer_previous: &["previous"],
        };
        let commands = deployments.way_back("old", &reordering)?;
        Some(commands.iter().map(|words| words.join(" ")).collect())
    }

    #[test]
    fn there_is_a_way_back_from_each_point_of_an_update_and_of_its_undo() {
        let cases: [(&[&str], &[&str]); 7] = [
            (&["*old", "older"], &[]),
            (&["staged", "*old", "older"], &[DROP]),
            (&["new", "*old"], &["booted"]),
            (&["*new", "old"], &["previous"]),
            (&["staged", "*new", "old"], &[DROP, "previous"]),
            (&["old", "*new"], &[]),
            (&["staged", "old", "*new"], &[DROP]),
        ];
        for (order, expected) in cases {
            assert_eq!(way_back(order).unwrap(), expected, "{order:?}");
        }
    }

    #[test]
    fn another_deployment_is_never_taken_for_one_that_is_gone() {
        assert_eq!(way_back(&["*newer", "new"]), None);
        assert_eq!(way_back(&["*new"]), None);
    }
}
