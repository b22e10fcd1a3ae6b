//! The host's file system as it will be once the new config has been applied.
//!
//! A look-up goes through three layers, and the first that knows the path answers:
//!
//! 1. the paths that have been added for the new config so far;
//! 2. the originals of the paths that the current config manages;
//! 3. the disk.
//!
//! The last two together are the host as it would be with no config.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, bail};

use super::managed_path::{ManagedPath, ManagedPaths};
use super::new_user::NewUser;
use crate::rootfs::{
    ContentStore, FinalLink, FsObject, ObjectKind, Ownership, Root, path, resolve,
};

pub(super) struct Overlay<'a> {
    store: &'a ContentStore<'a>,
    /// The paths that the host's current config manages.
    current: &'a ManagedPaths,
    /// The paths that the new config manages, as far as they are known.
    new: ManagedPaths,
    /// The homes that the update makes for new users. They count as being on the disk.
    new_homes: BTreeMap<String, FsObject>,
    /// The owner of each home of a user that a NodeConfig creates or has created.
    home_owners: BTreeMap<String, Ownership>,
}

impl<'a> Overlay<'a> {
    pub(super) fn new(store: &'a ContentStore<'a>, current: &'a ManagedPaths) -> Self {
        Self {
            store,
            current,
            new: ManagedPaths::new(),
            new_homes: BTreeMap::new(),
            home_owners: BTreeMap::new(),
        }
    }

    /// What will be at a canonical path.
    pub(super) fn get(&self, path: &str) -> anyhow::Result<Option<FsObject>> {
        if let Some(managed) = self.new.get(path) {
            return Ok(managed.desired.clone());
        }
        if let Some(managed) = self.current.get(path) {
            return Ok(managed.original.clone());
        }
        if let Some(home) = self.new_homes.get(path) {
            return Ok(Some(home.clone()));
        }
        self.root().inspect(path)
    }

    /// Notes that a user's home will be there before any path is written.
    pub(super) fn expect_home(&mut self, user: &NewUser) -> anyhow::Result<()> {
        let home = self.canonical(&user.home, FinalLink::Follow)?;
        self.home_owners.insert(home.clone(), user.owner);
        if self.get(&home)?.is_none() {
            let directory = FsObject::new(ObjectKind::Directory { mode: 0o700 }, user.owner);
            self.new_homes.insert(home, directory);
        }
        Ok(())
    }

    /// Marks a path that has been added, and that need not be canonical, as holding a secret.
    pub(super) fn mark_as_secret(&mut self, path: &str) -> anyhow::Result<()> {
        let canonical = self.canonical(path, FinalLink::Keep)?;
        if let Some(managed) = self.new.get_mut(&canonical) {
            managed.is_secret = true;
        }
        Ok(())
    }

    /// The canonical form of a path, given the links that the host will have.
    pub(super) fn canonical(&self, path: &str, final_link: FinalLink) -> anyhow::Result<String> {
        resolve(path, final_link, |prefix| self.get(prefix))
    }

    /// The text that will be at a canonical path, or `None` if that will not be a file.
    pub(super) fn read(&self, path: &str) -> anyhow::Result<Option<String>> {
        let object = self.get(path)?;
        if self.new.contains_key(path) || self.current.contains_key(path) {
            return self.read_stored(object.as_ref());
        }
        match object.as_ref().and_then(FsObject::sha256) {
            Some(_) => self.root().read_lossy(path),
            None => Ok(None),
        }
    }

    /// The text that will be at a path which need not be canonical. It is empty if nothing can be
    /// read there.
    pub(super) fn read_or_empty(&self, path: &str) -> String {
        let canonical = self.canonical(path, FinalLink::Follow);
        let text = canonical.and_then(|canonical| self.read(&canonical));
        text.ok().flatten().unwrap_or_default()
    }

    /// Whether anything will be at a path which need not be canonical.
    pub(super) fn exists(&self, path: &str) -> bool {
        let canonical = self.canonical(path, FinalLink::Follow);
        matches!(canonical.and_then(|path| self.get(&path)), Ok(Some(_)))
    }

    /// The text that the current config gave a canonical path, or `None` if it put no file there.
    pub(super) fn read_current(&self, path: &str) -> anyhow::Result<Option<String>> {
        let managed = self.current.get(path);
        self.read_stored(managed.and_then(|managed| managed.desired.as_ref()))
    }

    /// Whether the current config manages a canonical path.
    pub(super) fn is_current(&self, path: &str) -> bool {
        self.current.contains_key(path)
    }

    /// The paths that the current config manages.
    pub(super) fn current_paths(&self) -> &ManagedPaths {
        self.current
    }

    /// Whether the current config wants a canonical path to be absent.
    pub(super) fn is_currently_removed(&self, path: &str) -> bool {
        let managed = self.current.get(path);
        managed.is_some_and(|managed| managed.desired.is_none())
    }

    /// The canonical paths that a directory holds or that a config manages in it. Some of them may
    /// be absent after the update. The directory's path need not be canonical.
    pub(super) fn child_paths(&self, directory: &str) -> anyhow::Result<BTreeSet<String>> {
        // A path that leads through a file or into a loop of links holds nothing.
        let Ok(directory) = self.canonical(directory, FinalLink::Follow) else {
            return Ok(BTreeSet::new());
        };
        let mut paths = BTreeSet::from_iter(self.root().children(&directory)?);
        for path in self.current.keys().chain(self.new.keys()) {
            if path::parent(path) == directory {
                paths.insert(path.clone());
            }
        }
        Ok(paths)
    }

    /// What a directory will hold, by canonical path. The directory's path need not be canonical.
    pub(super) fn children(&self, directory: &str) -> anyhow::Result<BTreeMap<String, FsObject>> {
        let mut children = BTreeMap::new();
        for path in self.child_paths(directory)? {
            if let Some(object) = self.get(&path)? {
                children.insert(path, object);
            }
        }
        Ok(children)
    }

    /// Whether a canonical path has already been added, other than as an implied parent.
    pub(super) fn is_set_explicitly(&self, path: &str) -> bool {
        self.new
            .get(path)
            .is_some_and(|managed| !managed.is_implied_parent)
    }

    /// Adds the bytes of the file for `path` to the content store, and returns their hash.
    pub(super) fn store_contents(&self, path: &str, bytes: &[u8]) -> anyhow::Result<String> {
        self.store
            .add(bytes)
            .with_context(|| format!("cannot stage {path:?}"))
    }

    /// Adds a file that root owns and everyone may read. The path need not be canonical.
    pub(super) fn add_text_file(&mut self, path: &str, text: &str) -> anyhow::Result<()> {
        self.add_file(path, 0o644, text)
    }

    /// Adds a file that root owns. The path need not be canonical.
    pub(super) fn add_file(&mut self, path: &str, mode: u32, text: &str) -> anyhow::Result<()> {
        let hash = self.store_contents(path, text.as_bytes())?;
        let canonical = self.canonical(path, FinalLink::Keep)?;
        self.add(&canonical, FsObject::file(mode, hash))
    }

    /// Adds an object at a canonical path, and the directories that are missing above it.
    pub(super) fn add(&mut self, path: &str, object: FsObject) -> anyhow::Result<()> {
        for ancestor in path::ancestors(path) {
            self.add_parent_if_missing(ancestor, self.default_directory(ancestor))?;
        }
        self.set_explicitly(path, Some(object))
    }

    /// A directory in a user's home is the user's, who could otherwise put nothing into it.
    fn default_directory(&self, path: &str) -> FsObject {
        match path::ancestors(path).find_map(|ancestor| self.home_owners.get(ancestor)) {
            Some(owner) => FsObject::new(ObjectKind::Directory { mode: 0o700 }, *owner),
            None => FsObject::directory(0o755),
        }
    }

    /// Records that a canonical path must be absent.
    pub(super) fn remove(&mut self, path: &str) -> anyhow::Result<()> {
        self.set_explicitly(path, None)
    }

    /// Adds `directory` as an implied parent, unless something will be at the canonical path.
    pub(super) fn add_parent_if_missing(
        &mut self,
        path: &str,
        directory: FsObject,
    ) -> anyhow::Result<()> {
        if self.get(path)?.is_some() {
            return Ok(());
        }

        // A parent that was created for the current config keeps whatever mode and owner it has
        // been given since.
        let was_implied = self
            .current
            .get(path)
            .is_some_and(|managed| managed.is_implied_parent);
        let desired = match self.root().inspect(path)? {
            Some(existing) if was_implied && existing.is_directory() => existing,
            _ => directory,
        };

        self.set_implied(path, desired)
    }

    /// Puts `directory` at a canonical path for the sake of what it holds, whatever is there now.
    pub(super) fn set_implied(&mut self, path: &str, directory: FsObject) -> anyhow::Result<()> {
        let managed = ManagedPath {
            desired: Some(directory),
            original: self.back_up_original(path)?,
            is_implied_parent: true,
            is_secret: false,
        };
        self.new.insert(path.to_owned(), managed);
        Ok(())
    }

    /// Makes sure of a directory, and makes it the host's own, so that it stays when no config needs
    /// it any more. The path need not be canonical.
    pub(super) fn leave_directory_to_host(&mut self, directory: &str) -> anyhow::Result<()> {
        let directory = self.canonical(directory, FinalLink::Follow)?;
        for path in path::ancestors(&directory).chain([directory.as_str()]) {
            self.add_parent_if_missing(path, FsObject::directory(0o755))?;
            if let Some(managed) = self.new.get_mut(path)
                && managed.original.is_none()
            {
                managed.original.clone_from(&managed.desired);
            }
        }
        Ok(())
    }

    /// Returns the new config's paths, unless a file or a link would take the place of a directory
    /// that still holds something.
    pub(super) fn finish(self) -> anyhow::Result<ManagedPaths> {
        for path in self.new.keys().chain(self.current.keys()) {
            if let Some(object) = self.get(path)?
                && !object.is_directory()
                && let Some(inside) = self.find_path_below(path)?
            {
                bail!(
                    "{path:?} is to be a {}, but is a directory that holds {inside:?}; empty it, \
                     or choose another path",
                    object.kind.noun()
                );
            }
        }
        Ok(self.new)
    }

    pub(super) fn root(&self) -> &Root {
        self.store.root()
    }

    fn read_stored(&self, object: Option<&FsObject>) -> anyhow::Result<Option<String>> {
        let Some(hash) = object.and_then(FsObject::sha256) else {
            return Ok(None);
        };
        let bytes = self.store.read(hash)?;
        Ok(Some(String::from_utf8_lossy(&bytes).into()))
    }

    fn set_explicitly(&mut self, path: &str, desired: Option<FsObject>) -> anyhow::Result<()> {
        let managed = ManagedPath {
            desired,
            original: self.back_up_original(path)?,
            is_implied_parent: false,
            is_secret: false,
        };
        self.new.insert(path.to_owned(), managed);
        Ok(())
    }

    /// Returns what was at a path before any config. A path that is new to the daemon is backed up.
    fn back_up_original(&self, path: &str) -> anyhow::Result<Option<FsObject>> {
        let original = match self.new.get(path).or(self.current.get(path)) {
            Some(managed) => managed.original.clone(),
            None => self.store.back_up(path)?,
        };

        if let Some(original) = &original
            && original.kind == ObjectKind::Special
        {
            bail!(
                "{path:?} is a {} on this host, and could not be put back; choose another path",
                original.kind.noun()
            );
        }
        Ok(original)
    }

    /// Finds a path that would be below `directory` after the update.
    fn find_path_below(&self, directory: &str) -> anyhow::Result<Option<String>> {
        let prefix = format!("{directory}/");
        for (path, managed) in self.new.range(prefix.clone()..) {
            if !path.starts_with(&prefix) {
                break;
            }
            if managed.desired.is_some() {
                return Ok(Some(path.clone()));
            }
        }
        self.find_leftover_below(directory)
    }

    /// Finds something on the disk below `directory` that the update would not remove.
    fn find_leftover_below(&self, directory: &str) -> anyhow::Result<Option<String>> {
        for child in self.root().children(directory)? {
            if self.get(&child)?.is_some() {
                return Ok(Some(child));
            }
            if let Some(leftover) = self.find_leftover_below(&child)? {
                return Ok(Some(leftover));
            }
        }
        Ok(None)
    }
}
