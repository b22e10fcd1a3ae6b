//! Whether a user is in one further group. The user's other groups are left alone.

use anyhow::ensure;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::database::{Database, Editor, Entry};
use crate::items::item::Item;
use crate::items::kind::{Kind, Moment, Planning};
use crate::rootfs::Root;

/// The field of both `group` and `gshadow` that lists the members, separated by commas.
const MEMBERS_FIELD: usize = 3;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Membership {
    user: String,
    group: String,
    is_member: bool,
}

impl Kind for Membership {
    fn plan(planning: &mut Planning) -> anyhow::Result<Vec<Item>> {
        let mut items = Vec::new();
        for (user, account) in &planning.new.node_items().users {
            for group in &account.groups {
                // A user that we create gets a group of the same name.
                let is_planned =
                    |item: &Item| matches!(item, Item::User(new) if new.name == *group);
                ensure!(
                    planning.planned.iter().any(is_planned)
                        || Database::Group.find(planning.root, group)?.is_some(),
                    "user {user} is to be in the group {group}, which this host lacks; correct the \
                     name, or create the group first with a file in /etc/sysusers.d"
                );
                items.push(Item::Membership(Self {
                    user: user.clone(),
                    group: group.clone(),
                    is_member: true,
                }));
            }
        }
        Ok(items)
    }

    fn name(&self) -> String {
        format!("the membership of {} in {}", self.user, self.group)
    }

    fn is_due(&self, moment: Moment) -> bool {
        moment == Moment::AfterFiles
    }

    fn apply(&self, root: &Root) -> anyhow::Result<()> {
        let editor = Editor::lock(root)?;
        for database in [Database::Gshadow, Database::Group] {
            editor.change(database, &self.group, |entry| self.set_in(entry))?;
        }
        Ok(())
    }

    fn check(&self, root: &Root) -> anyhow::Result<Option<String>> {
        let Self { user, group, .. } = self;
        let relation = if self.is_member { "is not" } else { "is still" };
        let differs = self.is_member_on(root)? != self.is_member;
        Ok(differs.then(|| format!("user {user} {relation} in the group {group}")))
    }

    fn plan_undo(&self, root: &Root) -> anyhow::Result<Item> {
        Ok(Item::Membership(Self {
            is_member: self.is_member_on(root)?,
            ..self.clone()
        }))
    }

    fn files(&self) -> Vec<String> {
        vec![Database::Group.path()]
    }
}

impl Membership {
    fn is_member_on(&self, root: &Root) -> anyhow::Result<bool> {
        let entry = Database::Group.find(root, &self.group)?;
        Ok(entry.is_some_and(|entry| members_of(&entry).contains(&self.user.as_str())))
    }

    fn set_in(&self, entry: &mut Entry) {
        let mut members = members_of(entry);
        if members.contains(&self.user.as_str()) == self.is_member {
            return;
        }
        members.retain(|member| *member != self.user);
        members.extend(self.is_member.then_some(self.user.as_str()));
        let list = members.iter().join(",");
        entry.set(MEMBERS_FIELD, &list);
    }
}

fn members_of(entry: &Entry) -> Vec<&str> {
    let members = entry.field(MEMBERS_FIELD).split(',');
    members.filter(|member| !member.is_empty()).collect()
}
