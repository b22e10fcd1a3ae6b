//! The host's root directory, and reading below it.

use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use jiff::Timestamp;
use rustix::fs::{Mode, OFlags, ResolveFlags};
use rustix::io::Errno;

use super::hash::sha256;
use super::object::{FsObject, ObjectKind, Ownership, READABLE_BY_OTHERS};
use super::path;
use super::pinned::{PinnedPath, none_if_absent};
use super::resolve::{FinalLink, resolve};

const SEARCHABLE_BY_OTHERS: u32 = 0o001;

/// The open root directory. The kernel confines every look-up that starts here to that directory.
pub(crate) struct Root {
    path: PathBuf,
    directory: OwnedFd,
    is_privileged: bool,
}

impl Root {
    pub(crate) fn open(path: &Path) -> anyhow::Result<Self> {
        let directory = rustix::fs::open(path, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())
            .with_context(|| format!("name an existing folder in --root: cannot open {path:?}"))?;
        let root = Self {
            path: std::path::absolute(path)?,
            directory,
            is_privileged: rustix::process::geteuid().is_root(),
        };

        root.open_following_links("/", OFlags::PATH)
            .context("the daemon needs Linux 5.6 or later, and the system call openat2")?;
        Ok(root)
    }

    /// Where the host's root is in the daemon's own file system.
    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// Whether the daemon runs as the superuser. If not, it neither sets nor compares owners.
    pub(crate) fn is_privileged(&self) -> bool {
        self.is_privileged
    }

    /// Opens a path that need not be canonical, following links as a chroot would.
    pub(crate) fn open_following_links(&self, path: &str, flags: OFlags) -> io::Result<File> {
        self.open_in_root(path, flags, ResolveFlags::empty())
    }

    /// Whether a path, which need not be canonical, leads to anything.
    pub(crate) fn exists(&self, path: &str) -> bool {
        self.open_following_links(path, OFlags::PATH).is_ok()
    }

    /// The text at a path that need not be canonical, or `None` if there is no such file.
    pub(crate) fn read(&self, path: &str) -> anyhow::Result<Option<String>> {
        let text = self
            .open_following_links(path, OFlags::RDONLY)
            .and_then(io::read_to_string);
        none_if_absent(text).with_context(|| format!("cannot read {}", path::quoted(path)))
    }

    /// Like [`Self::read`], for text that is only searched. Bytes that are not UTF-8 are replaced.
    pub(crate) fn read_lossy(&self, path: &str) -> anyhow::Result<Option<String>> {
        let mut bytes = Vec::new();
        let result = self
            .open_following_links(path, OFlags::RDONLY)
            .and_then(|mut file| file.read_to_end(&mut bytes));
        let length = none_if_absent(result)
            .with_context(|| format!("cannot read {}", path::quoted(path)))?;
        Ok(length.map(|_| String::from_utf8_lossy(&bytes).into()))
    }

    /// The canonical form of a path, given the links that are on the disk.
    pub(crate) fn canonical(&self, path: &str, final_link: FinalLink) -> anyhow::Result<String> {
        resolve(path, final_link, |prefix| {
            self.inspect_without_reading(prefix)
        })
    }

    /// Resolving a path needs no file's hash, and a user may have made the file huge.
    fn inspect_without_reading(&self, path: &str) -> anyhow::Result<Option<FsObject>> {
        match self.metadata(path) {
            Ok(Some(metadata)) if metadata.is_file() => Ok(Some(FsObject::file(0, String::new()))),
            _ => self.inspect(path),
        }
    }

    /// Opens the parent of a canonical path. Returns `None` if an ancestor is not a directory.
    pub(crate) fn pin(&self, path: &str) -> io::Result<Option<PinnedPath>> {
        let parent = path::parent(path);
        let opened = self.open_in_root(parent, OFlags::DIRECTORY, ResolveFlags::NO_SYMLINKS);
        let Some(directory) = none_if_absent(opened)? else {
            return Ok(None);
        };
        let name = path::file_name(path).to_owned();
        Ok(Some(PinnedPath { directory, name }))
    }

    /// What is at a canonical path. A file is read in full, to hash it.
    pub(crate) fn inspect(&self, path: &str) -> anyhow::Result<Option<FsObject>> {
        self.read_object(path)
            .with_context(|| format!("cannot read {}", path::quoted(path)))
    }

    /// The canonical paths in a directory. There are none if the path is not a directory.
    pub(crate) fn children(&self, directory: &str) -> anyhow::Result<Vec<String>> {
        self.read_directory(directory)
            .with_context(|| format!("cannot list {directory:?}"))
    }

    /// When anything about a canonical path last changed. Unlike the time of its last modification,
    /// no program can set this.
    pub(crate) fn changed_at(&self, path: &str) -> anyhow::Result<Option<Timestamp>> {
        let Some(metadata) = self.metadata(path)? else {
            return Ok(None);
        };
        let nanoseconds = i32::try_from(metadata.ctime_nsec())?;
        Ok(Some(Timestamp::new(metadata.ctime(), nanoseconds)?))
    }

    /// Opens the file at a canonical path, unless it is no file that everyone may read.
    pub(crate) fn open_world_readable(&self, path: &str) -> io::Result<Option<File>> {
        let flags = OFlags::RDONLY | OFlags::NONBLOCK;
        let file = self.open_in_root(path, flags, ResolveFlags::NO_SYMLINKS)?;
        let metadata = file.metadata()?;
        let is_public = metadata.is_file() && metadata.mode() & READABLE_BY_OTHERS != 0;
        Ok(is_public.then_some(file))
    }

    /// Whether every user of the host may enter the directories above a canonical path.
    pub(crate) fn can_everyone_reach(&self, path: &str) -> bool {
        path::ancestors(path).all(|directory| match self.metadata(directory) {
            Ok(Some(metadata)) => metadata.mode() & SEARCHABLE_BY_OTHERS != 0,
            Ok(None) => true,
            Err(_) => false,
        })
    }

    /// The metadata of what is at a canonical path.
    pub(super) fn metadata(&self, path: &str) -> io::Result<Option<Metadata>> {
        match self.pin(path)? {
            Some(pinned) => pinned.metadata(),
            None => Ok(None),
        }
    }

    /// Opens the deepest directory above a path that exists. The path will be on its file system.
    pub(super) fn open_nearest_ancestor(&self, path: &str) -> anyhow::Result<File> {
        if let Some(pinned) = self.pin(path)? {
            return Ok(pinned.directory);
        }
        for ancestor in path::ancestors(path).rev() {
            if let Some(pinned) = self.pin(ancestor)? {
                return Ok(pinned.directory);
            }
        }
        bail!("the root is gone")
    }

    fn open_in_root(&self, path: &str, flags: OFlags, resolve: ResolveFlags) -> io::Result<File> {
        let flags = flags | OFlags::CLOEXEC;
        let resolve = resolve | ResolveFlags::IN_ROOT;
        loop {
            match rustix::fs::openat2(&self.directory, path, flags, Mode::empty(), resolve) {
                Ok(descriptor) => return Ok(descriptor.into()),
                // A rename or a mount raced with the look-up, and the kernel asks for another try.
                Err(Errno::AGAIN) => {}
                Err(error) => return Err(error.into()),
            }
        }
    }

    fn read_object(&self, path: &str) -> anyhow::Result<Option<FsObject>> {
        let Some(pinned) = self.pin(path)? else {
            return Ok(None);
        };
        let Some(metadata) = pinned.metadata()? else {
            return Ok(None);
        };

        let owner = if self.is_privileged {
            Ownership {
                uid: metadata.uid(),
                gid: metadata.gid(),
            }
        } else {
            Ownership::ROOT
        };
        let mut object = FsObject::new(read_kind(&pinned, &metadata)?, owner);
        object.attributes = pinned.attributes()?;
        Ok(Some(object))
    }

    fn read_directory(&self, directory: &str) -> io::Result<Vec<String>> {
        // Pinning opens a path's parent, so pinning `directory/.` opens the directory itself.
        let Some(pinned) = self.pin(&path::join(directory, "."))? else {
            return Ok(Vec::new());
        };

        let mut children = Vec::new();
        for entry in fs::read_dir(pinned.path())? {
            let name = entry?.file_name();
            children.push(path::join(directory, &name.to_string_lossy()));
        }
        Ok(children)
    }
}

fn read_kind(pinned: &PinnedPath, metadata: &Metadata) -> anyhow::Result<ObjectKind> {
    let mode = metadata.mode() & 0o7777;
    if metadata.is_file() {
        let sha256 = sha256(pinned.open()?)?;
        Ok(ObjectKind::File { mode, sha256 })
    } else if metadata.is_dir() {
        Ok(ObjectKind::Directory { mode })
    } else if metadata.is_symlink() {
        let target = fs::read_link(pinned.path())?;
        let Ok(target) = target.into_os_string().into_string() else {
            bail!("the link's target is not UTF-8");
        };
        Ok(ObjectKind::Symlink { target })
    } else {
        Ok(ObjectKind::Special)
    }
}
