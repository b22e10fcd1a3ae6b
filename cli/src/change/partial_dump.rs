//! Lists the edits whose effect depends on pools or nodes that a dump lacks.

use mco_crds::names::{MASTER, WORKER};
use mco_manifests::Kind;
use mco_render::node_config::roles_of;

use super::reaction::Reaction;
use super::request::Edit;
use crate::snapshot::{Origin, Snapshot, role_of};

impl Reaction<'_> {
    pub(super) fn list_edits_that_need_more_of_the_dump(&mut self) {
        if self.before.origin != Origin::Dump {
            return;
        }
        // A snapshot has stand-ins for the built-in pools, and those come from no file.
        let lacks_pools = self.before.pools().all(|pool| pool.object.file().is_none());
        let lacks_nodes = self.before.nodes.is_empty();

        for edit in self.edits {
            let missing = if lacks_pools && may_concern_custom_pool(edit, self.after) {
                "pools"
            } else if lacks_nodes && selects_other_nodes(edit) {
                "nodes"
            } else {
                continue;
            };
            let reason = format!("its effect depends on the {missing}, and the dump has none");
            self.consequences
                .mark_not_previewed(&edit.manifest, &reason, "add them to the dump");
        }
    }
}

fn may_concern_custom_pool(edit: &Edit, cluster: &Snapshot) -> bool {
    let mut versions = edit.old.iter().chain(&edit.new);
    match edit.kind() {
        Kind::MachineConfig => versions.any(|config| ![MASTER, WORKER].contains(&role_of(config))),
        Kind::Node => true,
        Kind::ConfigMap | Kind::Secret => cluster.refers_to(&edit.manifest),
        // The roles of a deleted one that the dump lacks are not known.
        Kind::NodeConfig if edit.old.is_none() && edit.new.is_none() => true,
        Kind::NodeConfig => {
            let mut roles = versions.flat_map(|config| roles_of(&config.value["spec"]));
            roles.any(|role| role != MASTER && role != WORKER)
        }
        _ => false,
    }
}

fn selects_other_nodes(edit: &Edit) -> bool {
    let is_edited_pool =
        edit.kind() == Kind::MachineConfigPool && edit.old.is_some() && edit.new.is_some();
    is_edited_pool && edit.changes("nodeSelector")
}
