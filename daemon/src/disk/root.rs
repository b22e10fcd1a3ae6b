//! Reading below the root.

use std::collections::BTreeMap;
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use rustix::fs::{Mode, OFlags, ResolveFlags};
use rustix::io::Errno;

use super::path::{self, Last};
use super::{Kind, Object, sha256};

/// The most that Linux allows for one attribute, and for the list of their names.
const ATTRIBUTE_LIMIT: usize = 64 << 10;

pub(crate) struct Root {
    path: PathBuf,
    directory: OwnedFd,
    /// Without privilege, owners can be neither set nor held against a file.
    privileged: bool,
}

/// A name in a directory that is held open, so that nothing that happens above it can redirect us.
pub(crate) struct Place {
    pub(super) directory: File,
    name: String,
}

impl Place {
    /// A path for any call, valid while this lives.
    pub(crate) fn path(&self) -> PathBuf {
        self.beside(&self.name)
    }

    pub(super) fn beside(&self, name: &str) -> PathBuf {
        format!("/proc/self/fd/{}/{name}", self.directory.as_raw_fd()).into()
    }

    pub(super) fn metadata(&self) -> io::Result<Option<Metadata>> {
        present(fs::symlink_metadata(self.path()))
    }

    pub(super) fn open(&self) -> io::Result<File> {
        File::options()
            .read(true)
            .custom_flags((OFlags::NOFOLLOW | OFlags::NONBLOCK).bits() as i32)
            .open(self.path())
    }

    fn attributes(&self) -> io::Result<BTreeMap<String, String>> {
        let (mut names, mut value) = (vec![0; ATTRIBUTE_LIMIT], vec![0; ATTRIBUTE_LIMIT]);
        let length = match rustix::fs::llistxattr(self.path(), &mut names[..]) {
            Err(Errno::NOTSUP) => 0,
            length => length?,
        };
        let names = String::from_utf8_lossy(&names[..length]);
        // These belong to the file system or to the inode, and cannot move to a copy.
        let is_portable = |name: &&str| !name.starts_with("trusted.") && *name != "security.evm";
        let read = |name: &str| {
            let length = rustix::fs::lgetxattr(self.path(), name, &mut value[..])?;
            Ok((name.into(), hex::encode(&value[..length])))
        };
        names
            .split_terminator('\0')
            .filter(is_portable)
            .map(read)
            .collect()
    }
}

impl Root {
    pub(crate) fn open(path: &Path) -> anyhow::Result<Self> {
        let directory = rustix::fs::open(path, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())
            .with_context(|| format!("name an existing folder in --root: cannot open {path:?}"))?;
        let root = Self {
            path: std::path::absolute(path)?,
            directory,
            privileged: rustix::process::geteuid().is_root(),
        };
        root.follow("/", OFlags::PATH)
            .context("the daemon needs Linux 5.6 or later, and the system call openat2")?;
        Ok(root)
    }

    /// Where it is on our side.
    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn is_privileged(&self) -> bool {
        self.privileged
    }

    fn open_below(&self, path: &str, flags: OFlags, resolve: ResolveFlags) -> io::Result<File> {
        let (flags, resolve) = (flags | OFlags::CLOEXEC, resolve | ResolveFlags::IN_ROOT);
        loop {
            match rustix::fs::openat2(&self.directory, path, flags, Mode::empty(), resolve) {
                // A rename or a mount raced with the look-up.
                Err(Errno::AGAIN) => {}
                opened => return Ok(opened?.into()),
            }
        }
    }

    /// Opens any path, following links as a chroot would.
    pub(crate) fn follow(&self, path: &str, flags: OFlags) -> io::Result<File> {
        self.open_below(path, flags, ResolveFlags::empty())
    }

    pub(crate) fn exists(&self, path: &str) -> bool {
        self.follow(path, OFlags::PATH).is_ok()
    }

    /// The text at any path; `None` if there is no such file.
    pub(crate) fn read(&self, path: &str) -> anyhow::Result<Option<String>> {
        let text = self
            .follow(path, OFlags::RDONLY)
            .and_then(io::read_to_string);
        present(text).with_context(|| format!("cannot read {path:?}"))
    }

    pub(crate) fn canonical(&self, path: &str, last: Last) -> anyhow::Result<String> {
        path::resolve(path, last, |path| self.inspect(path))
    }

    /// `None` if what is above the canonical path is not all directories.
    pub(crate) fn place(&self, path: &str) -> io::Result<Option<Place>> {
        let (directory, name) = path::split(path);
        let opened =
            present(self.open_below(directory, OFlags::DIRECTORY, ResolveFlags::NO_SYMLINKS))?;
        Ok(opened.map(|directory| Place {
            directory,
            name: name.into(),
        }))
    }

    /// What is at a canonical path.
    pub(crate) fn inspect(&self, path: &str) -> anyhow::Result<Option<Object>> {
        let inspect = || {
            let Some(place) = self.place(path)? else {
                return Ok(None);
            };
            let Some(metadata) = place.metadata()? else {
                return Ok(None);
            };
            let mode = metadata.mode() & 0o7777;
            let kind = if metadata.is_file() {
                Kind::File {
                    mode,
                    sha256: sha256(place.open()?, io::sink())?,
                }
            } else if metadata.is_dir() {
                Kind::Directory { mode }
            } else if metadata.is_symlink() {
                let target = fs::read_link(place.path())?.into_os_string().into_string();
                Kind::Symlink {
                    target: target.map_err(|_| anyhow!("the link's target is not UTF-8"))?,
                }
            } else {
                Kind::Special
            };
            let (uid, gid) = if self.privileged {
                (metadata.uid(), metadata.gid())
            } else {
                (0, 0)
            };
            anyhow::Ok(Some(Object {
                kind,
                uid,
                gid,
                attributes: place.attributes()?,
            }))
        };
        inspect().with_context(|| format!("cannot read {path:?}"))
    }

    /// The canonical paths in a directory; none if it is not one.
    pub(crate) fn children(&self, directory: &str) -> anyhow::Result<Vec<String>> {
        let list = || {
            let Some(place) = self.place(&path::join(directory, "."))? else {
                return Ok(Vec::new());
            };
            let child =
                |entry: fs::DirEntry| path::join(directory, &entry.file_name().to_string_lossy());
            fs::read_dir(place.path())?
                .map(|entry| entry.map(child))
                .collect::<io::Result<_>>()
        };
        list().with_context(|| format!("cannot list {directory:?}"))
    }

    pub(super) fn metadata(&self, path: &str) -> io::Result<Option<Metadata>> {
        self.place(path)?.map_or(Ok(None), |place| place.metadata())
    }

    /// How a canonical path differs from `wanted`, leaving owners and attributes aside.
    pub(crate) fn mismatch(
        &self,
        path: &str,
        wanted: Option<&Object>,
    ) -> anyhow::Result<Option<String>> {
        self.compare(path, wanted, self.inspect(path)?.as_ref())
    }

    /// Whether a canonical path is `wanted` in every respect.
    pub(crate) fn holds(&self, path: &str, wanted: Option<&Object>) -> anyhow::Result<bool> {
        let found = self.inspect(path)?;
        let is_trim = |(wanted, found): (&Object, &Object)| {
            let owned = !self.privileged || (wanted.uid, wanted.gid) == (found.uid, found.gid);
            let has = |(name, value)| found.attributes.get(name) == Some(value);
            matches!(wanted.kind, Kind::HardLink { .. })
                || owned && wanted.attributes.iter().all(has)
        };
        Ok(self.compare(path, wanted, found.as_ref())?.is_none()
            && wanted.zip(found.as_ref()).is_none_or(is_trim))
    }

    fn compare(
        &self,
        path: &str,
        wanted: Option<&Object>,
        found: Option<&Object>,
    ) -> anyhow::Result<Option<String>> {
        use Kind::{Directory, File, HardLink, Symlink};
        let inode = |path| {
            self.metadata(path)
                .map(|found| found.map(|found| (found.dev(), found.ino())))
        };
        Ok(
            match (
                wanted.map(|wanted| &wanted.kind),
                found.map(|found| &found.kind),
            ) {
                (wanted, found) if wanted == found => None,
                (Some(HardLink { target }), Some(File { .. }))
                    if inode(target)? == inode(path)? =>
                {
                    None
                }
                (Some(File { sha256, .. }), Some(File { sha256: found, .. }))
                    if sha256 != found =>
                {
                    Some(format!("content mismatch for file {path:?}"))
                }
                (Some(kind @ File { mode, .. }), Some(File { mode: found, .. }))
                | (Some(kind @ Directory { mode }), Some(Directory { mode: found })) => {
                    Some(format!(
                        "mode mismatch for {}: {path:?}; expected {mode:04o}, found {found:04o}",
                        kind.noun()
                    ))
                }
                (Some(Symlink { target }), Some(Symlink { .. }))
                | (Some(HardLink { target }), Some(File { .. })) => {
                    Some(format!("link {path:?} does not lead to {target:?}"))
                }
                (wanted, found) => {
                    let [wanted, found] = [wanted, found].map(|kind| {
                        kind.map_or("nothing".into(), |kind| format!("a {}", kind.noun()))
                    });
                    Some(format!("expected {wanted} at {path:?}, found {found}"))
                }
            },
        )
    }
}

/// `None` for the errors that mean "there is nothing at this path".
pub(super) fn present<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        Err(error) if Errno::from_io_error(&error) == Some(Errno::LOOP) => Ok(None),
        outcome => outcome.map(Some),
    }
}
