//! The [`Host`] type, with access to the daemon's state directory. The modules beside this one add
//! the operations.

use std::fs::File;
use std::ops::{Deref, DerefMut};
use std::path::Path;
use std::sync::Mutex;

use anyhow::{Context, bail};
use mco_crds::names::{FORCE_FILE, STATE_DIRECTORY};
use mco_render::HostConfig;

use super::reboot_answer::RebootAnswer;
use super::state::{InstalledConfig, State};
use crate::rootfs::{ContentStore, FinalLink, FsObject, Root, path};

pub(super) const STATE_FILE: &str = "state.json";

/// The host that the daemon configures.
pub(crate) struct Host {
    pub(super) root: Root,
    /// The canonical form of [`STATE_DIRECTORY`].
    pub(super) state_directory: String,
    /// The name of a config whose OS settings the running system has been found to match.
    pub(super) os_verified_for: Mutex<Option<String>>,
    pub(super) reboot_answer: Mutex<Option<RebootAnswer>>,
    /// Guards the lists of the repositories, which a look for updates uses without the state's lock.
    /// To avoid a deadlock, never wait for the state's lock while you hold this one.
    pub(super) package_lists: Mutex<()>,
}

/// The host's state, which no other process can read or change until this guard is dropped.
///
/// Changes reach the disk only through [`Host::save_state`].
pub(super) struct StateGuard {
    state: State,
    _lock: File,
}

impl Deref for StateGuard {
    type Target = State;

    fn deref(&self) -> &State {
        &self.state
    }
}

impl DerefMut for StateGuard {
    fn deref_mut(&mut self) -> &mut State {
        &mut self.state
    }
}

impl Host {
    pub(crate) fn open(root: &Path) -> anyhow::Result<Self> {
        let root = Root::open(root)?;
        let state_directory = root.canonical(STATE_DIRECTORY, FinalLink::Follow)?;
        Ok(Self {
            root,
            state_directory,
            os_verified_for: Mutex::default(),
            reboot_answer: Mutex::default(),
            package_lists: Mutex::default(),
        })
    }

    pub(crate) fn root(&self) -> &Root {
        &self.root
    }

    /// Keeps every other daemon, and the `release` command, off this host for as long as the
    /// returned file stays open. The undo timer does not take this lock.
    pub(crate) fn lock_out_other_daemons(&self) -> anyhow::Result<File> {
        let lock = self.open_lock_file("daemon.lock")?;
        if lock.try_lock().is_err() {
            bail!(
                "a machine-config-daemon is running on {:?}; stop it first",
                self.root.path()
            );
        }
        Ok(lock)
    }

    /// Also creates the state directory, so that it is private before anything is written to it.
    fn open_lock_file(&self, name: &str) -> anyhow::Result<File> {
        if !self.has_state_directory() {
            self.root
                .write_without_contents(&self.state_directory, &FsObject::directory(0o700))?;
        }
        self.root.open_lock_file(&self.state_path(name))
    }

    pub(super) fn has_state_directory(&self) -> bool {
        self.root.exists(&self.state_directory)
    }

    /// The canonical path of a name in the state directory.
    pub(super) fn state_path(&self, name: &str) -> String {
        path::join(&self.state_directory, name)
    }

    /// The canonical path of the file with which an administrator forces an update.
    pub(super) fn force_file_path(&self) -> anyhow::Result<String> {
        self.root.canonical(FORCE_FILE, FinalLink::Keep)
    }

    pub(super) fn content_store(&self) -> ContentStore<'_> {
        ContentStore::new(&self.root, self.state_path("contents"))
    }

    /// Waits for the lock on the state, and then reads the state.
    pub(super) fn lock_state(&self) -> anyhow::Result<StateGuard> {
        let lock = self.open_lock_file("state.lock")?;
        lock.lock().context("cannot lock the daemon's state")?;

        let path = self.state_path(STATE_FILE);
        let state = match self.root.read(&path)? {
            Some(json) => State::parse(&json).with_context(|| format!("cannot use {path:?}"))?,
            None => State::default(),
        };
        Ok(StateGuard { state, _lock: lock })
    }

    pub(super) fn save_state(&self, state: &State) -> anyhow::Result<()> {
        let json = state.to_json()?;
        self.root
            .write_file(&self.state_path(STATE_FILE), 0o600, &json)
    }

    /// Reads the host's own copy of a config's spec. Templates and secrets have the contents that were
    /// written for them.
    pub(super) fn read_stored_spec(&self, config: &InstalledConfig) -> anyhow::Result<HostConfig> {
        let Some(hash) = &config.spec_hash else {
            return Ok(HostConfig::default());
        };

        let json = self.content_store().read(hash)?;
        if let Ok(spec) = serde_json::from_slice(&json)
            && let Ok(mut parsed) = HostConfig::read(&config.name, &spec)
        {
            self.fill_from_store(&mut parsed, config)?;
            return Ok(parsed);
        }
        bail!(
            "the host's copy of {} is damaged; restore {:?} from a backup",
            config.name,
            self.state_directory
        )
    }

    fn fill_from_store(
        &self,
        spec: &mut HostConfig,
        config: &InstalledConfig,
    ) -> anyhow::Result<()> {
        let Some(installed) = &config.node_config else {
            return Ok(());
        };
        let mut hashes = installed.outputs.clone();
        for (path, secret) in spec.node_items().secrets() {
            let hash = installed.secrets.get(&secret.value.version);
            hashes.extend(hash.map(|hash| (path.to_owned(), hash.clone())));
        }
        for (path, hash) in hashes {
            let Ok(bytes) = self.content_store().read(&hash) else {
                bail!(
                    "the host's copy of {path:?} is gone; restore {:?} from a backup",
                    self.state_directory
                );
            };
            spec.fill(&path, &bytes);
        }
        Ok(())
    }
}
