//! The OS image through bootc.

use anyhow::Context;
use serde_json::Value;

use super::{Command, command};
use crate::disk::Root;
use crate::system::program;

pub(super) struct Status(Value);

impl Status {
    pub(super) fn read(root: &Root) -> anyhow::Result<Self> {
        let json = program::run(root, &["bootc", "status", "--json"])?;
        Ok(Self(
            serde_json::from_str::<Value>(&json).context("bootc status is not JSON")?["status"]
                .take(),
        ))
    }

    pub(super) fn booted_image(&self) -> &str {
        self.0["booted"]["image"]["image"]["image"]
            .as_str()
            .unwrap_or_default()
    }

    pub(super) fn booted_id(&self) -> String {
        let ostree = &self.0["booted"]["ostree"];
        format!(
            "{}.{}",
            ostree["checksum"].as_str().unwrap_or_default(),
            ostree["deploySerial"]
        )
    }

    pub(super) fn commands(&self, image: &str) -> Vec<Command> {
        Vec::from_iter((self.booted_image() != image).then(|| command(["bootc", "switch", image])))
    }

    /// What makes the deployment `id` the next to boot.
    pub(super) fn return_to(&self, id: &str) -> Option<Command> {
        match self.booted_id() == id {
            // bootc has no command that only drops a staged deployment, which is always the first.
            true => self.0["staged"]
                .is_object()
                .then(|| command(["ostree", "admin", "undeploy", "0"])),
            false => (self.0["rollbackQueued"] != true).then(|| command(["bootc", "rollback"])),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn switches_once_and_finds_the_way_back_from_each_point() {
        let entry = |image: &str| json!({"image": {"image": {"image": image}}, "ostree": {"checksum": image, "deploySerial": 0}});
        let before = Status(json!({"booted": entry("old")}));
        assert_eq!(before.commands("new"), [["bootc", "switch", "new"]]);
        assert!(before.commands("old").is_empty());

        let back = |status| {
            Status(status)
                .return_to(&before.booted_id())
                .map(|words| words.join(" "))
        };
        assert_eq!(back(json!({"booted": entry("old"), "staged": null})), None);
        assert_eq!(
            back(json!({"booted": entry("old"), "staged": entry("new")})).unwrap(),
            "ostree admin undeploy 0"
        );
        assert_eq!(
            back(json!({"booted": entry("new")})).unwrap(),
            "bootc rollback"
        );
        assert_eq!(
            back(json!({"booted": entry("new"), "rollbackQueued": true})),
            None
        );
    }
}
