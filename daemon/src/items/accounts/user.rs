//! A user that we create. It is never deleted, because its files would then belong to whoever got its
//! number next. It is locked instead, and unlocked if a config wants it again.

use std::collections::BTreeSet;

use anyhow::{Context, bail, ensure};
use mco_render::node_config::Account;
use serde::{Deserialize, Serialize};

use super::database::{Database, Editor, Entry};
use super::password::{HASH_FIELD, NO_PASSWORD};
use crate::items::item::Item;
use crate::items::kind::{Kind, Moment, Planning};
use crate::managed_paths::restore_selinux_labels;
use crate::programs;
use crate::rootfs::{FinalLink, FsObject, ObjectKind, Ownership, Root, check_can_edit, path};

/// The comment by which a user shows that we created it, even after the host has been released.
const OUR_COMMENT: &str = "Managed by mco-rs";
/// The numbers of ordinary users on all common distributions.
const ORDINARY_IDS: std::ops::Range<u32> = 1000..60000;

/// The field of the uid in `passwd`, and of the gid in `group`.
const ID_FIELD: usize = 2;
const PRIMARY_GROUP_FIELD: usize = 3;
const COMMENT_FIELD: usize = 4;
const HOME_FIELD: usize = 5;
const SHELL_FIELD: usize = 6;
/// The field of `shadow` with the day on which the account expires.
const EXPIRY_FIELD: usize = 7;
/// An expired account refuses keys too, which a locked password alone does not.
const LONG_AGO: &str = "1";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct User {
    pub(crate) name: String,
    pub(crate) owner: Ownership,
    pub(crate) home: String,
    shell: String,
    /// A user that the host does not have counts as locked.
    is_locked: bool,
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
        moment == Moment::BeforeFiles
    }

    fn apply(&self, root: &Root) -> anyhow::Result<()> {
        let editor = Editor::lock(root)?;
        if !self.is_locked && Database::Passwd.find(root, &self.name)?.is_none() {
            self.create(root, &editor)?;
        }
        editor.change(Database::Passwd, &self.name, |entry| {
            entry.set(SHELL_FIELD, &self.shell)
        })?;
        editor.change(Database::Shadow, &self.name, |entry| {
            set_locked(entry, self.is_locked)
        })?;
        Ok(())
    }

    fn check(&self, root: &Root) -> anyhow::Result<Option<String>> {
        let found = self.read(root)?;
        let mismatch = if found.is_locked && !self.is_locked {
            "is missing or locked"
        } else if self.is_locked && !found.is_locked {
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
            is_locked: true,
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
            Some(group) => group.number(ID_FIELD)?,
            None => ids.take_gid(root, uid)?,
        };

        let home = format!("/home/{name}");
        if let Some(found) = root.inspect(&root.canonical(&home, FinalLink::Follow)?)? {
            ensure!(
                found.is_directory() && (found.uid == 0 || found.uid == uid),
                "{home} exists, and is not a directory of root's or of the new user's; remove it, or \
                 give the user uid: {}",
                found.uid
            );
        }
        Ok(Self {
            name: name.to_owned(),
            owner: Ownership { uid, gid },
            home,
            shell: choose_shell(root, account),
            is_locked: false,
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
            is_locked: false,
        })
    }

    /// The state that the user is in.
    fn read(&self, root: &Root) -> anyhow::Result<Self> {
        let mut found = self.clone();
        let Some(entry) = Database::Passwd.find(root, &self.name)? else {
            found.is_locked = true;
            return Ok(found);
        };
        let shadow = Database::Shadow.find(root, &self.name)?;
        found.is_locked = shadow.is_some_and(|shadow| shadow.field(EXPIRY_FIELD) == LONG_AGO);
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
        self.create_home(root)?;
        editor.add(
            Database::Passwd,
            &format!("{name}:x:{uid}:{gid}:{OUR_COMMENT}:{home}:{shell}"),
        )
    }

    /// The home gets the files at the top of `/etc/skel`, such as `.bashrc`.
    fn create_home(&self, root: &Root) -> anyhow::Result<()> {
        let home = root.canonical(&self.home, FinalLink::Follow)?;
        root.create_directory(&home, 0o700, self.owner)?;
        for source in root.children(&root.canonical("/etc/skel", FinalLink::Follow)?)? {
            let copy = path::join(&home, path::file_name(&source));
            if let Some(FsObject {
                kind: kind @ ObjectKind::File { .. },
                ..
            }) = root.inspect(&source)?
                && root.inspect(&copy)?.is_none()
            {
                let bytes = root.read_for_editing(&source)?.unwrap_or_default();
                root.edit(&copy, &bytes, &FsObject::new(kind, self.owner))?;
            }
        }
        restore_selinux_labels(root, &home)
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

/// Only our own lock is lifted. An administrator's, which sets no expiry, stays.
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

/// The numbers that are taken on the host, or by the users that have been planned so far.
struct Ids {
    uids: BTreeSet<u32>,
    gids: BTreeSet<u32>,
    /// The uids that the config asks for, which no other user may get.
    requested: BTreeSet<u32>,
}

impl Ids {
    fn read<'a>(root: &Root, accounts: impl Iterator<Item = &'a Account>) -> anyhow::Result<Self> {
        Ok(Self {
            uids: ids_in(root, Database::Passwd)?,
            gids: ids_in(root, Database::Group)?,
            requested: accounts.filter_map(|account| account.uid).collect(),
        })
    }

    fn take_uid(&mut self, root: &Root, name: &str, requested: Option<u32>) -> anyhow::Result<u32> {
        let uid = match requested {
            Some(uid) => uid,
            None => self.first_free(root)?,
        };
        if !self.uids.insert(uid) {
            bail!(
                "user {name} is to have uid {uid}, which another user has on this host; choose another"
            );
        }
        Ok(uid)
    }

    fn take_gid(&mut self, root: &Root, uid: u32) -> anyhow::Result<u32> {
        let gid = if self.gids.contains(&uid) {
            self.first_free(root)?
        } else {
            uid
        };
        self.gids.insert(gid);
        Ok(gid)
    }

    /// A number that is free both for a user and for a group.
    fn first_free(&self, root: &Root) -> anyhow::Result<u32> {
        let is_free = |id: &u32| {
            let is_taken = [&self.uids, &self.gids, &self.requested]
                .iter()
                .any(|ids| ids.contains(id));
            let text = id.to_string();
            !is_taken
                && !is_known_elsewhere(root, "passwd", &text)
                && !is_known_elsewhere(root, "group", &text)
        };
        ORDINARY_IDS
            .into_iter()
            .find(is_free)
            .context("this host has no free number for a user")
    }
}

fn ids_in(root: &Root, database: Database) -> anyhow::Result<BTreeSet<u32>> {
    let entries = database.entries(root)?;
    Ok(entries
        .iter()
        .filter_map(|entry| entry.number(ID_FIELD).ok())
        .collect())
}

/// Whether the host's name service knows a name or a number that its files do not have.
fn is_known_elsewhere(root: &Root, database: &str, key: &str) -> bool {
    programs::is_installed(root, "getent")
        && programs::run(root, &["getent", database, key]).is_ok()
}
