//! The interface of a kind of item.

use mco_crds::HostFacts;
use mco_render::HostConfig;

use super::item::Item;
use crate::rootfs::Root;

pub(crate) trait Kind {
    /// The items of this kind that a config wants on this host.
    ///
    /// This runs before the drain and changes nothing, so it refuses whatever it can see would fail.
    fn plan(planning: &mut Planning) -> anyhow::Result<Vec<Item>>
    where
        Self: Sized;

    /// What messages call the thing. It is the same in each of its states, and no other thing has it.
    fn name(&self) -> String;

    /// When in an update this state is applied.
    fn is_due(&self, moment: Moment) -> bool;

    /// Brings the thing into this state. It starts from whatever it finds, so that it can be repeated
    /// after a crash.
    fn apply(&self, root: &Root) -> anyhow::Result<()>;

    /// Describes how the host is not in this state, if it is not.
    fn check(&self, root: &Root) -> anyhow::Result<Option<String>>;

    /// The state to apply in order to undo a change that is about to be made. For most kinds that is
    /// simply the state that the thing is in.
    fn plan_undo(&self, root: &Root) -> anyhow::Result<Item>;

    /// The state to apply once no config wants the thing any more. This is asked only once, before the
    /// first config gets hold of it.
    fn plan_removal(&self, root: &Root) -> anyhow::Result<Item> {
        self.plan_undo(root)
    }

    /// Whether a user can put the thing into a state from which no change is possible. That must not
    /// hold up an update, least of all the one that locks the user out.
    fn is_in_a_users_hands(&self) -> bool {
        false
    }

    /// The files that hold the state. They are watched for drift, and an undo may have to copy them.
    fn files(&self) -> Vec<String> {
        Vec::new()
    }
}

/// The points in an update at which items are applied, in their order. An undo has the same ones.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Moment {
    /// Before any path is written. An item that is due then is due at a later moment too.
    BeforeFiles,
    /// After the paths. So the removal of an item meets the files of the new config.
    AfterFiles,
    /// Before services are restarted. An update that reboots skips this, since the boot does it.
    Live,
    /// After the restarts, or after the reboot.
    AfterActions,
}

impl Moment {
    pub(crate) const ALL: [Self; 4] = [
        Self::BeforeFiles,
        Self::AfterFiles,
        Self::Live,
        Self::AfterActions,
    ];
}

/// What the items of an update are planned from.
pub(crate) struct Planning<'a> {
    pub(crate) root: &'a Root,
    pub(crate) facts: &'a HostFacts,
    pub(crate) old: &'a HostConfig,
    pub(crate) new: &'a HostConfig,
    /// The items that the old config has on this host.
    pub(super) installed: Vec<&'a Item>,
    /// The items of the new config that earlier kinds have planned.
    pub(super) planned: Vec<Item>,
    pub(super) warnings: Vec<String>,
}

/// A kind whose item is a part of one file. Another config may write all of that file, and the
/// file's original then waits in the daemon's store. `None` stands for a missing file.
pub(crate) trait PartOfFile {
    fn path(&self) -> &str;

    /// What a file with these bytes becomes when this state is applied.
    fn applied_to(&self, file: Option<&[u8]>) -> anyhow::Result<Option<Vec<u8>>>;

    /// As [`Kind::plan_removal`], for a file with these bytes.
    fn plan_removal_from(&self, file: Option<&[u8]>) -> anyhow::Result<Item>;
}
