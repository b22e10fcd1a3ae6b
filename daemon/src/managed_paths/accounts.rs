//! The host's users and groups, read from its `passwd` and `group` files as the update leaves them.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, bail};
use mco_render::{Entry, EntryKind, Owner};

use super::new_user::NewUser;
use super::overlay::Overlay;
use crate::rootfs::{FinalLink, FsObject, Ownership, path};

/// Image-based hosts keep their system accounts in `/usr/lib`.
const DATABASE_DIRECTORIES: [&str; 2] = ["/etc", "/usr/lib"];

/// The field that holds the uid in `passwd`, and the gid in `group`.
const ID_FIELD: usize = 2;
const PRIMARY_GROUP_FIELD: usize = 3;
const HOME_FIELD: usize = 5;
const SHELL_FIELD: usize = 6;
/// The field of `group` that lists its members, separated by commas.
const MEMBERS_FIELD: usize = 3;

pub(super) struct Accounts {
    users: Database,
    groups: Database,
}

/// What the host knows of one user.
pub(super) struct UserAccount {
    /// The user's uid and primary group.
    pub(super) owner: Ownership,
    pub(super) home: String,
    pub(super) shell: String,
    /// The ids of all the user's groups, the primary one included.
    groups: BTreeSet<u32>,
}

impl UserAccount {
    /// Whether the user may reach the paths inside a directory.
    pub(super) fn can_enter(&self, directory: &FsObject) -> bool {
        // An access control list can allow what the mode does not.
        if self.owner.uid == 0 || directory.attributes.contains_key("system.posix_acl_access") {
            return true;
        }
        let search_bit = if directory.uid == self.owner.uid {
            0o100
        } else if self.groups.contains(&directory.gid) {
            0o010
        } else {
            0o001
        };
        directory.mode().is_some_and(|mode| mode & search_bit != 0)
    }

    /// The outermost directory above a canonical path that the user may not enter.
    pub(super) fn find_closed_directory<'a>(
        &self,
        overlay: &Overlay,
        path: &'a str,
    ) -> anyhow::Result<Option<&'a str>> {
        // Without root the daemon does not know who owns anything.
        if !overlay.root().is_privileged() {
            return Ok(None);
        }
        for ancestor in path::ancestors(path) {
            if let Some(directory) = overlay.get(ancestor)?
                && !self.can_enter(&directory)
            {
                return Ok(Some(ancestor));
            }
        }
        Ok(None)
    }
}

impl Accounts {
    /// `entries` are those of the new config, which may replace the files of the accounts.
    pub(super) fn read(
        overlay: &Overlay,
        entries: &BTreeMap<String, Entry>,
    ) -> anyhow::Result<Self> {
        Ok(Self {
            users: Database::read(overlay, entries, "passwd", "user")?,
            groups: Database::read(overlay, entries, "group", "group")?,
        })
    }

    /// Adds a user, with the group of the same name. An entry that the host has already comes first.
    pub(super) fn add(&mut self, user: &NewUser) {
        let NewUser { name, owner, home } = user;
        self.users.text += &format!("\n{name}:x:{}:{}::{home}:", owner.uid, owner.gid);
        self.groups.text += &format!("\n{name}:x:{}:", owner.gid);
    }

    /// The numeric owner of a file, directory or link in a config.
    pub(super) fn owner_of(&self, entry: &Entry) -> anyhow::Result<Ownership> {
        Ok(Ownership {
            uid: self.users.id_of(&entry.user)?,
            gid: self.groups.id_of(&entry.group)?,
        })
    }

    pub(super) fn user(&self, name: &str) -> anyhow::Result<UserAccount> {
        let fields = self.users.find(name)?;
        let owner = Ownership {
            uid: numeric_field(&fields, ID_FIELD)?,
            gid: numeric_field(&fields, PRIMARY_GROUP_FIELD)?,
        };
        let mut groups = self.groups_with_member(name);
        groups.insert(owner.gid);
        Ok(UserAccount {
            owner,
            home: text_field(&fields, HOME_FIELD).to_owned(),
            shell: text_field(&fields, SHELL_FIELD).to_owned(),
            groups,
        })
    }

    fn groups_with_member(&self, user: &str) -> BTreeSet<u32> {
        let mut ids = BTreeSet::new();
        for fields in self.groups.entries() {
            let mut members = text_field(&fields, MEMBERS_FIELD).split(',');
            if members.any(|member| member == user)
                && let Ok(id) = numeric_field(&fields, ID_FIELD)
            {
                ids.insert(id);
            }
        }
        ids
    }
}

/// The text of `passwd` or `group`. Each line has fields separated by colons, a name first.
struct Database {
    text: String,
    /// What messages call an entry: "user" or "group".
    noun: &'static str,
}

impl Database {
    fn read(
        overlay: &Overlay,
        entries: &BTreeMap<String, Entry>,
        file_name: &str,
        noun: &'static str,
    ) -> anyhow::Result<Self> {
        let mut texts = Vec::new();
        for directory in DATABASE_DIRECTORIES {
            let path = path::join(directory, file_name);
            match entries.get(&path).map(|entry| &entry.kind) {
                Some(EntryKind::File { contents, .. }) => {
                    let bytes = contents.bytes().unwrap_or_default();
                    texts.push(String::from_utf8_lossy(&bytes).into_owned());
                }
                _ => texts.extend(overlay.read(&overlay.canonical(&path, FinalLink::Follow)?)?),
            }
        }
        let text = texts.join("\n");
        Ok(Self { text, noun })
    }

    /// The fields of each entry.
    fn entries(&self) -> impl Iterator<Item = Vec<&str>> {
        self.text.lines().map(|line| line.split(':').collect())
    }

    /// The fields of the first entry with this name.
    fn find(&self, name: &str) -> anyhow::Result<Vec<&str>> {
        if let Some(fields) = self.entries().find(|fields| fields[0] == name) {
            return Ok(fields);
        }
        bail!(
            "this host has no {} {name:?}; create it first, with a file in /etc/sysusers.d, say",
            self.noun
        )
    }

    fn id_of(&self, owner: &Owner) -> anyhow::Result<u32> {
        match owner {
            Owner::Name(name) => numeric_field(&self.find(name)?, ID_FIELD),
            Owner::Id(id) => match u32::try_from(*id) {
                // `chown` takes the highest number to mean "leave the owner as it is".
                Ok(valid_id) if valid_id < u32::MAX => Ok(valid_id),
                _ => bail!("{id} is no {}'s id", self.noun),
            },
        }
    }
}

fn text_field<'a>(fields: &[&'a str], index: usize) -> &'a str {
    fields.get(index).copied().unwrap_or_default()
}

fn numeric_field(fields: &[&str], index: usize) -> anyhow::Result<u32> {
    let number = text_field(fields, index).parse().ok();
    number.with_context(|| format!("the host's entry for {:?} is damaged; mend it", fields[0]))
}
