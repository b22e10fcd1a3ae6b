//! Changes the OS image through bootc.

use anyhow::Context;
use serde_json::Value;

use super::command::{Command, command, run_and_sync};
use super::deployments::{self, DROP_STAGED, Deployments, Reordering};
use crate::programs::{self, Environment};
use crate::rootfs::{FinalLink, Root};

/// `bootc rollback` swaps the booted deployment with the other one, whichever is first.
pub(super) const REORDERING: Reordering = Reordering {
    prefer_booted: &["bootc", "rollback"],
    prefer_previous: &["bootc", "rollback"],
};

/// bootc creates this file when it stages a deployment. Other tools reboot a host that has it.
const REBOOT_REQUIRED: &str = "/run/reboot-required";

/// The `status` object in the output of `bootc status --json`.
pub(super) struct Status(Value);

impl Status {
    pub(super) fn read(root: &Root) -> anyhow::Result<Self> {
        let json = programs::run(root, &["bootc", "status", "--json"])?;
        let mut output: Value = serde_json::from_str(&json).context("bootc status is not JSON")?;
        Ok(Self(output["status"].take()))
    }

    pub(super) fn booted_image(&self) -> &str {
        // bootc nests three fields of this name: the image's status, its reference and its name.
        let image = &self.0["booted"]["image"]["image"]["image"];
        image.as_str().unwrap_or_default()
    }

    /// Whether the host runs an image as it was built. bootc would drop whatever rpm-ostree has
    /// layered over it, and can only roll back to an image.
    pub(super) fn runs_plain_image(&self) -> bool {
        !self.booted_image().is_empty() && self.0["booted"]["incompatible"] != true
    }

    pub(super) fn deployments(&self) -> Deployments {
        let booted = deployment_id(&self.0["booted"]);
        let mut boot_order = vec![booted.clone()];
        if self.0["rollback"].is_object() {
            boot_order.push(deployment_id(&self.0["rollback"]));
        }
        if self.0["rollbackQueued"] == true {
            boot_order.reverse();
        }
        Deployments {
            booted,
            has_staged: self.0["staged"].is_object(),
            boot_order,
        }
    }
}

/// Identifies a deployment in OSTree's form `checksum.serial`.
fn deployment_id(entry: &Value) -> String {
    let ostree = &entry["ostree"];
    let checksum = ostree["checksum"].as_str().unwrap_or_default();
    format!("{checksum}.{}", ostree["deploySerial"])
}

pub(super) fn switch_command(image: &str) -> Command {
    command(&["bootc", "switch", image])
}

/// Drops the staged deployment, if there is one. `bootc switch` would do nothing if it had the same
/// image, even if it were locked.
pub(super) fn drop_staged(root: &Root) -> anyhow::Result<()> {
    if Status::read(root)?.deployments().has_staged {
        run_and_sync(root, &[command(&DROP_STAGED)], &Environment::new())?;
    }
    deployments::unlock_finalization(root)
}

/// Downloads an image into the host's OSTree repository.
///
/// bootc cannot download another image without staging it. So the image is staged under a lock,
/// which keeps a reboot from using it, and the deployment is dropped again. The image stays.
pub(super) fn download(root: &Root, image: &str, environment: &Environment) -> anyhow::Result<()> {
    // `REBOOT_REQUIRED` is someone else's, unless an interrupted download has left it together with
    // the finalization lock.
    let is_required_by_others =
        root.exists(REBOOT_REQUIRED) && !deployments::is_finalization_locked(root);
    drop_staged(root)?;

    deployments::lock_finalization(root)?;
    let staged = run_and_sync(root, &[switch_command(image)], environment);
    if !is_required_by_others {
        root.remove(&root.canonical(REBOOT_REQUIRED, FinalLink::Keep)?)?;
    }
    drop_staged(root)?;
    staged
}
