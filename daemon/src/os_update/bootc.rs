//! Changes the OS image through bootc.

use anyhow::Context;
use serde_json::Value;

use super::command::{Command, command};
use crate::programs;
use crate::rootfs::Root;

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

    /// Identifies the booted deployment, in OSTree's form `checksum.serial`.
    pub(super) fn booted_id(&self) -> String {
        let ostree = &self.0["booted"]["ostree"];
        let checksum = ostree["checksum"].as_str().unwrap_or_default();
        format!("{checksum}.{}", ostree["deploySerial"])
    }

    /// The commands that make the host boot `image`. There are none if it has booted that image.
    pub(super) fn update_commands(&self, image: &str) -> Vec<Command> {
        if self.booted_image() == image {
            return Vec::new();
        }
        vec![command(&["bootc", "switch", image])]
    }

    /// The command that makes the deployment `id` the next to boot, unless it already is.
    pub(super) fn rollback_command(&self, id: &str) -> Option<Command> {
        let has_booted_another = self.booted_id() != id;
        if has_booted_another {
            if self.0["rollbackQueued"] == true {
                return None;
            }
            return Some(command(&["bootc", "rollback"]));
        }

        if self.0["staged"].is_object() {
            // bootc has no command that only drops a staged deployment, but OSTree has. A staged
            // deployment always has index 0.
            return Some(command(&["ostree", "admin", "undeploy", "0"]));
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn deployment(image: &str) -> Value {
        json!({
            "image": {"image": {"image": image}},
            "ostree": {"checksum": image, "deploySerial": 0},
        })
    }

    /// The command that returns a host with this status to the deployment "old".
    fn rollback_from(status: Value) -> Option<String> {
        let old_id = Status(json!({"booted": deployment("old")})).booted_id();
        let command = Status(status).rollback_command(&old_id)?;
        Some(command.join(" "))
    }

    #[test]
    fn switches_only_to_an_image_that_is_not_booted() {
        let status = Status(json!({"booted": deployment("old")}));

        assert_eq!(status.update_commands("new"), [["bootc", "switch", "new"]]);
        assert!(status.update_commands("old").is_empty());
    }

    #[test]
    fn rolls_back_from_each_point_of_an_update() {
        let not_staged = json!({"booted": deployment("old"), "staged": null});
        assert_eq!(rollback_from(not_staged), None);

        let staged = json!({"booted": deployment("old"), "staged": deployment("new")});
        assert_eq!(rollback_from(staged).unwrap(), "ostree admin undeploy 0");

        let rebooted = json!({"booted": deployment("new")});
        assert_eq!(rollback_from(rebooted).unwrap(), "bootc rollback");

        let rolled_back = json!({"booted": deployment("new"), "rollbackQueued": true});
        assert_eq!(rollback_from(rolled_back), None);
    }
}
