//! The host's users and groups, read from its `passwd` and `group` files.

use anyhow::{Context, bail};
use mco_render::{Entry, Owner};

use crate::rootfs::{Ownership, Root, path};

/// Image-based hosts keep their system accounts in `/usr/lib`.
const DATABASE_DIRECTORIES: [&str; 2] = ["/etc", "/usr/lib"];

/// The field that holds the uid in `passwd`, and the gid in `group`.
const ID_FIELD: usize = 2;
const PRIMARY_GROUP_FIELD: usize = 3;
const HOME_FIELD: usize = 5;

pub(super) struct Accounts {
    users: Database,
    groups: Database,
}

/// What the host knows of one user.
pub(super) struct UserAccount {
    /// The user's uid and primary group.
    pub(super) owner: Ownership,
    pub(super) home: String,
}

impl Accounts {
    pub(super) fn read(root: &Root) -> anyhow::Result<Self> {
        Ok(Self {
            users: Database::read(root, "passwd", "user")?,
            groups: Database::read(root, "group", "group")?,
        })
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
        let home = fields.get(HOME_FIELD).copied().unwrap_or_default();
        Ok(UserAccount {
            owner,
            home: home.to_owned(),
        })
    }
}

/// The text of `passwd` or `group`. Each line has fields separated by colons, a name first.
struct Database {
    text: String,
    /// What messages call an entry: "user" or "group".
    noun: &'static str,
}

impl Database {
    fn read(root: &Root, file_name: &str, noun: &'static str) -> anyhow::Result<Self> {
        let mut texts = Vec::new();
        for directory in DATABASE_DIRECTORIES {
            if let Some(text) = root.read(&path::join(directory, file_name))? {
                texts.push(text);
            }
        }
        let text = texts.join("\n");
        Ok(Self { text, noun })
    }

    /// The fields of the first entry with this name.
    fn find(&self, name: &str) -> anyhow::Result<Vec<&str>> {
        for line in self.text.lines() {
            let fields: Vec<&str> = line.split(':').collect();
            if fields[0] == name {
                return Ok(fields);
            }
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

fn numeric_field(fields: &[&str], index: usize) -> anyhow::Result<u32> {
    let field = fields.get(index).copied().unwrap_or_default();
    let number = field.parse().ok();
    number.with_context(|| format!("the host's entry for {:?} is damaged; mend it", fields[0]))
}
