//! One host, and the transaction that takes it from one config to another. Nothing here knows of Kubernetes.
//!
//! All of it blocks. The undo timer works on the same state from another process, so each call takes a lock and
//! reads the state afresh.

mod drift;
mod prepare;
mod state;
#[cfg(test)]
mod tests;
mod timer;
mod transaction;

use std::fs::File;
use std::io::ErrorKind;
use std::path::Path;
use std::sync::OnceLock;

use anyhow::{Context, anyhow};
use mco_crds::names::FORCE_FILE;

pub(crate) use self::prepare::{Order, Prepared, Refusal};
pub(crate) use self::state::Failure;
use self::state::{Applied, State};
pub(crate) use self::transaction::Standing;
use crate::disk::path::{self, Last};
use crate::disk::{Contents, Kind, Object, Root};

/// Below /var, which an image-based host keeps when it rolls back.
const STATE_DIRECTORY: &str = "/var/lib/machine-config-daemon";
const STATE: &str = "state.json";
/// Room that is set aside during an update, so that a disk that fills up cannot prevent the undo.
const RESERVE: &str = "reserve";

pub(crate) struct Host {
    root: Root,
    /// Canonical.
    directory: String,
    /// A config that the running system was found to match.
    boot_checked: OnceLock<String>,
}

/// What decisions need to know of the host.
#[derive(Clone, Debug, Default)]
pub(crate) struct Status {
    pub(crate) current: String,
    /// The config of the update under way.
    pub(crate) updating_to: Option<String>,
    pub(crate) failure: Option<Failure>,
    pub(crate) forced: bool,
}

impl Host {
    pub(crate) fn open(root: &Path) -> anyhow::Result<Self> {
        let root = Root::open(root)?;
        Ok(Self {
            directory: root.canonical(STATE_DIRECTORY, Last::Follow)?,
            root,
            boot_checked: OnceLock::new(),
        })
    }

    pub(crate) fn root(&self) -> &Root {
        &self.root
    }

    /// Keeps every other daemon, and `release`, off this host while the result lives.
    pub(crate) fn occupy(&self) -> anyhow::Result<File> {
        if !self.root.exists(&self.directory) {
            self.root.put(
                &self.directory,
                &Object::new(Kind::Directory { mode: 0o700 }),
                |_| Ok(()),
            )?;
        }
        let lock = self.root.lock_file(&self.path("daemon.lock"))?;
        lock.try_lock().map_err(|_| {
            anyhow!(
                "a machine-config-daemon is running on {:?}; stop it first",
                self.root.path()
            )
        })?;
        Ok(lock)
    }

    pub(crate) fn status(&self) -> anyhow::Result<Status> {
        let (
            _lock,
            State {
                current,
                journal,
                failure,
                ..
            },
        ) = self.load()?;
        let updating_to = journal.map(|journal| journal.to.name);
        Ok(Status {
            current: current.name,
            updating_to,
            failure,
            forced: self.root.exists(FORCE_FILE),
        })
    }

    /// For when no update is due: forgets the last failure, and removes what an update left behind.
    pub(crate) fn rest(&self) -> anyhow::Result<()> {
        let (_lock, mut state) = self.load()?;
        if state.failure.take().is_some() {
            self.save(&state)?;
        }
        self.tidy(&state)
    }

    /// Undoes all that configs have done, and removes our own state. It restarts nothing.
    ///
    /// Returns the config that the host had, or `None` if it had no state.
    pub(crate) fn release(&self) -> anyhow::Result<Option<String>> {
        if !self.root.exists(&self.directory) {
            return Ok(None);
        }
        let (_occupied, (_lock, mut state)) = (self.occupy()?, self.load()?);
        let had = state.current.name.clone();
        if let Some(journal) = state.journal.take() {
            self.write_old(&journal)?;
            self.save(&state)?;
        }
        // It can be repeated from any point, so it needs no journal on disk.
        let journal = self.journal_to_nothing(&state)?;
        self.write_new(&state.current, &journal)?;
        timer::remove(self)?;
        self.root.remove(&self.path(STATE))?;
        self.root
            .remove(&self.root.canonical(transaction::BOOT_MARK, Last::Keep)?)?;
        let place = self
            .root
            .place(&self.directory)?
            .context("the state directory has gone")?;
        std::fs::remove_dir_all(place.path())
            .with_context(|| format!("cannot remove {:?}", self.directory))?;
        Ok(Some(had))
    }

    fn path(&self, name: &str) -> String {
        path::join(&self.directory, name)
    }

    fn contents(&self) -> Contents<'_> {
        Contents {
            root: &self.root,
            directory: self.path("contents"),
        }
    }

    fn load(&self) -> anyhow::Result<(File, State)> {
        let (lock, path) = (
            self.root.lock_file(&self.path("state.lock"))?,
            self.path(STATE),
        );
        lock.lock().context("cannot lock the daemon's state")?;
        let state = self
            .root
            .read(&path)?
            .map_or_else(|| Ok(State::default()), |json| State::parse(&json));
        Ok((lock, state.with_context(|| format!("cannot use {path:?}"))?))
    }

    fn save(&self, state: &State) -> anyhow::Result<()> {
        self.root
            .write(&self.path(STATE), 0o600, &serde_json::to_vec_pretty(state)?)
    }

    /// Sets room aside for `bytes` of files, and for writing the state twice.
    fn reserve(&self, state: &State, bytes: u64) -> anyhow::Result<()> {
        let size = bytes + 2 * serde_json::to_vec_pretty(state)?.len() as u64 + (32 << 10);
        let allocate = |file: &mut File| match rustix::fs::fallocate(
            file,
            rustix::fs::FallocateFlags::empty(),
            0,
            size,
        ) {
            Err(error) if std::io::Error::from(error).kind() != ErrorKind::Unsupported => {
                Err(error.into())
            }
            _ => Ok(()),
        };
        self.root.put(
            &self.path(RESERVE),
            &Object::new(Kind::File {
                mode: 0o600,
                sha256: String::new(),
            }),
            allocate,
        )
    }

    fn tidy(&self, state: &State) -> anyhow::Result<()> {
        if state.journal.is_none() {
            self.root.remove(&self.path(RESERVE))?;
            timer::remove(self)?;
        }
        self.root.remove_temporary(&self.directory)?;
        self.contents().keep_only(&state.hashes())
    }

    fn spec_of(&self, config: &Applied) -> anyhow::Result<mco_render::HostConfig> {
        let Some(hash) = &config.spec else {
            return Ok(Default::default());
        };
        let spec = serde_json::from_slice(&self.contents().read(hash)?).ok();
        let read = spec.and_then(|spec| mco_render::HostConfig::read(&config.name, &spec).ok());
        read.with_context(|| {
            format!(
                "the host's copy of {} is damaged; restore {:?} from a backup",
                config.name, self.directory
            )
        })
    }
}
