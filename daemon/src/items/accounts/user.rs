//! A user that we create. A user who may own files is never deleted, because those would then belong
//! to whoever got the number next. Such a user is locked instead, and unlocked if a config wants that.

use anyhow::{Context, ensure};
use mco_render::node_config::Account;
use serde::{Deserialize, Serialize};

use super::database::{Database, Editor, Entry};
use super::home::{create_home, remove_unused_home};
use super::ids::{ID_FIELD, Ids, ids_in, is_known_elsewhere};
use super::password::{HASH_FIELD, NO_PASSWORD};
use crate::items::item::Item;
use crate::items::kind::{Kind, Moment, Planning};
use crate::rootfs::{FinalLink, Ownership, Root, check_can_edit};

/// The comment by which a user shows that we created it, even after the host has been released.
const OUR_COMMENT: &str = "Managed by mco-rs";

const PRIMARY_GROUP_FIELD: usize = 3;
const COMMENT_FIELD: usize = 4;
const HOME_FIELD: usize = 5;
const SHELL_FIELD: usize = 6;
/// The field of `shadow` with the day on which the account expires.
const EXPIRY_FIELD: usize = 7;
/// An expired account refuses keys too, which a locked password alone does not. Administrators
/// lock accounts with day 1, so another day tells our lock from theirs.
const LONG_AGO: &str = "2";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct User {
    pub(crate) name: String,
    pub(crate) owner: Ownership,
    pub(crate) home: String,
    shell: String,
    standing: Standing,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Standing {
    Active,
    Locked,
    /// The host has nothing of the user's, not even a group or a home. Only the undo of the update that
    /// creates the user goes back to this.
    Absent,
}

impl Kind for User {
    fn plan(planning: &mut Planning) -> anyhow::Result<Vec<Item>> {
        let accounts = &planning.new.node_items().users;
        if accounts.is_empty() {
            return Ok(Vec::new());
        }
        for database in [Database::Passwd, Database::Shadow, Database::Group] {
            let path = database.path();
            ensure!(
                !planning.new.entries().contains_key(&path),
                "the config has users, and also writes all of {path}; keep one of the two"
            );
        }

        let mut ids = Ids::read(planning.root, accounts.values())?;
        let mut items = Vec::new();
        for (name, account) in accounts {
            let user = match Database::Passwd.find(planning.root, name)? {
                None => Self::plan_new(planning.root, name, account, &mut ids)?,
                Some(entry)
                    if entry.field(COMMENT_FIELD) == OUR_COMMENT
                        || is_installed(planning, name) =>
                {
                    Self::plan_existing(planning.root, &entry, account)?
                }
                Some(entry) => {
                    planning
                        .warnings
                        .extend(describe_ignored_settings(&entry, account));
                    continue;
                }
            };
            items.push(Item::User(user));
        }
        Ok(items)
    }

    fn name(&self) -> String {
        format!("user {}", self.name)
    }

    /// The user may own some of the files, and the home may hold some.
    fn is_due(&self, moment: Moment) -> bool {
        moment == Moment::AfterFiles || (moment == Moment::BeforeFiles && self.is_active())
    }

    fn apply(&self, root: &Root) -> anyhow::Result<()> {
        let editor = Editor::lock(root)?;
        if self.standing == Standing::Absent && remove_unused_home(root, &self.home)? {
            return self.delete(&editor);
        }
        if self.is_active() && Database::Passwd.find(root, &self.name)?.is_none() {
            self.create(root, &editor)?;
        }
        editor.change(Database::Passwd, &self.name, |entry| {
            entry.set(SHELL_FIELD, &self.shell)
        })?;
        editor.change(Database::Shadow, &self.name, |entry| {
            set_locked(entry, !self.is_active())
        })?;
        Ok(())
    }

    fn check(&self, root: &Root) -> anyhow::Result<Option<String>> {
        let found = self.read(root)?;
        let mismatch = if self.is_active() && !found.is_active() {
            "is missing or locked"
        } else if found.is_active() && !self.is_active() {
            "is not locked"
        } else if found.shell != self.shell {
            "has another shell"
        } else {
            return Ok(None);
        };
        Ok(Some(format!("user {} {mismatch}", self.name)))
    }

    fn plan_undo(&self, root: &Root) -> anyhow::Result<Item> {
        Ok(Item::User(self.read(root)?))
    }

    fn plan_removal(&self, _: &Root) -> anyhow::Result<Item> {
        Ok(Item::User(Self {
            standing: Standing::Locked,
            ..self.clone()
        }))
    }

    fn files(&self) -> Vec<String> {
        vec![Database::Passwd.path(), Database::Shadow.path()]
    }
}

impl User {
    fn plan_new(root: &Root, name: &str, account: &Account, ids: &mut Ids) -> anyhow::Result<Self> {
        ensure!(
            !is_known_elsewhere(root, "passwd", name),
            "user {name} comes from a directory service such as LDAP on this host; manage it there"
        );
        check_can_edit(
            root,
            &root.canonical(&Database::Passwd.path(), FinalLink::Follow)?,
        )?;
        let uid = ids.take_uid(root, name, account.uid)?;
        let gid = match Database::Group.find(root, name)? {
            Some(group) => {
                // A group such as `docker` or `admin` gives its members rights.
                ensure!(
                    account.groups.iter().any(|listed| listed == name),
                    "this host has a group {name}, which the new user {name} would get as its own; \
                     choose another name, or list that group in groups"
                );
                group.number(ID_FIELD)?
            }
            None => ids.take_gid(root, uid)?,
        };

        let home = format!("/home/{name}");
        let canonical_home = root.canonical(&home, FinalLink::Follow)?;
        if let Some(found) = root.inspect(&canonical_home)? {
            let is_unused = found.uid == 0 && root.children(&canonical_home)?.is_empty();
            ensure!(
                found.is_directory() && (is_unused || found.uid == uid),
                "{home} exists, and is neither empty nor the new user's; move it away, or give the \
                 user the uid of its owner"
            );
        }
        Ok(Self {
            name: name.to_owned(),
            owner: Ownership { uid, gid },
            home,
            shell: choose_shell(root, account),
            standing: Standing::Active,
        })
    }

    fn plan_existing(root: &Root, entry: &Entry, account: &Account) -> anyhow::Result<Self> {
        let name = entry.field(0);
        let login = Login::of(entry)?;
        let uid = login.owner.uid;
        ensure!(
            account.uid.is_none_or(|wanted| wanted == uid),
            "user {name} has uid {uid} on this host, and its files would not follow another; remove uid"
        );
        Ok(Self {
            name: name.to_owned(),
            owner: login.owner,
            home: login.home,
            shell: choose_shell(root, account),
            standing: Standing::Active,
        })
    }

    fn is_active(&self) -> bool {
        self.standing == Standing::Active
    }

    /// The state that the user is in.
    fn read(&self, root: &Root) -> anyhow::Result<Self> {
        let mut found = self.clone();
        let Some(entry) = Database::Passwd.find(root, &self.name)? else {
            let has_parts =
                root.exists(&self.home) || Database::Group.find(root, &self.name)?.is_some();
            found.standing = if has_parts {
                Standing::Locked
            } else {
                Standing::Absent
            };
            return Ok(found);
        };
        let shadow = Database::Shadow.find(root, &self.name)?;
        let is_locked = shadow.is_some_and(|shadow| shadow.field(EXPIRY_FIELD) == LONG_AGO);
        found.standing = if is_locked {
            Standing::Locked
        } else {
            Standing::Active
        };
        found.shell = entry.field(SHELL_FIELD).to_owned();
        Ok(found)
    }

    /// The line in `passwd` comes last, so that a crash leaves no user who lacks one of the others.
    fn create(&self, root: &Root, editor: &Editor) -> anyhow::Result<()> {
        let Self {
            name, home, shell, ..
        } = self;
        let Ownership { uid, gid } = self.owner;
        ensure!(
            !ids_in(root, Database::Passwd)?.contains(&uid),
            "another user has taken uid {uid}, which was to be that of {name}"
        );
        editor.add(Database::Gshadow, &format!("{name}:!::"))?;
        editor.add(Database::Group, &format!("{name}:x:{gid}:"))?;
        editor.add(Database::Shadow, &format!("{name}:{NO_PASSWORD}:::::::"))?;
        create_home(root, home, self.owner)?;
        editor.add(
            Database::Passwd,
            &format!("{name}:x:{uid}:{gid}:{OUR_COMMENT}:{home}:{shell}"),
        )
    }

    fn delete(&self, editor: &Editor) -> anyhow::Result<()> {
        for database in [
            Database::Passwd,
            Database::Shadow,
            Database::Group,
            Database::Gshadow,
        ] {
            editor.remove(database, &self.name)?;
        }
        Ok(())
    }
}

/// Who a user is on the host, and where the keys go.
pub(in crate::items) struct Login {
    pub(in crate::items) owner: Ownership,
    pub(in crate::items) home: String,
}

impl Login {
    fn of(entry: &Entry) -> anyhow::Result<Self> {
        Ok(Self {
            owner: Ownership {
                uid: entry.number(ID_FIELD)?,
                gid: entry.number(PRIMARY_GROUP_FIELD)?,
            },
            home: entry.field(HOME_FIELD).to_owned(),
        })
    }
}

/// Finds a user that the host has, or that the update creates.
pub(in crate::items) fn find_login(planning: &Planning, name: &str) -> anyhow::Result<Login> {
    for item in &planning.planned {
        if let Item::User(user) = item
            && user.name == name
        {
            let home = user.home.clone();
            return Ok(Login {
                owner: user.owner,
                home,
            });
        }
    }
    let entry = Database::Passwd.find(planning.root, name)?;
    let login = Login::of(&entry.with_context(|| format!("this host has no user {name}"))?)?;
    ensure!(
        login.home.starts_with('/') && planning.root.exists(&login.home),
        "user {name} has no home on this host to hold SSH keys; create {:?} first",
        login.home
    );
    Ok(login)
}

fn is_installed(planning: &Planning, name: &str) -> bool {
    let mut installed = planning.installed.iter();
    installed.any(|item| matches!(item, Item::User(user) if user.name == name))
}

fn choose_shell(root: &Root, account: &Account) -> String {
    match &account.shell {
        Some(shell) => shell.clone(),
        None if root.exists("/bin/bash") => "/bin/bash".to_owned(),
        None => "/bin/sh".to_owned(),
    }
}

fn describe_ignored_settings(entry: &Entry, account: &Account) -> Option<String> {
    let has_other_uid = account
        .uid
        .is_some_and(|uid| uid.to_string() != entry.field(ID_FIELD));
    let has_other_shell = account
        .shell
        .as_ref()
        .is_some_and(|shell| shell != entry.field(SHELL_FIELD));
    (has_other_uid || has_other_shell).then(|| {
        format!(
            "user {} keeps its uid and its shell, because the host had it before",
            entry.field(0)
        )
    })
}

/// Only our own lock is lifted. An administrator's stays.
fn set_locked(shadow: &mut Entry, is_locked: bool) {
    if (shadow.field(EXPIRY_FIELD) == LONG_AGO) == is_locked {
        return;
    }
    let hash = shadow.field(HASH_FIELD).to_owned();
    if is_locked {
        shadow.set(HASH_FIELD, &format!("!{hash}"));
        shadow.set(EXPIRY_FIELD, LONG_AGO);
    } else {
        // An empty hash would let anyone in.
        let unlocked = hash.strip_prefix('!').unwrap_or(&hash);
        shadow.set(
            HASH_FIELD,
            if unlocked.is_empty() {
                NO_PASSWORD
            } else {
                unlocked
            },
        );
        shadow.set(EXPIRY_FIELD, "");
    }
}
