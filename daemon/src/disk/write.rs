//! Writing below the root. Each write is whole or not there, and is on disk when it returns.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;

use anyhow::Context;
use rustix::fs::{OFlags, XattrFlags};
use rustix::io::Errno;

use super::root::{Place, present};
use super::{Kind, Object, Root, path};
use crate::checkpoint::checkpoint;

/// One name will do, since writes take turns. The programs that read `*.d` directories mostly skip dot files.
const TEMPORARY: &str = ".mco-rs.tmp";

impl Root {
    /// Makes a canonical path into `object`. A file's bytes come from `fill`.
    pub(crate) fn put(
        &self,
        path: &str,
        object: &Object,
        fill: impl FnOnce(&mut File) -> io::Result<()>,
    ) -> anyhow::Result<()> {
        let put = || {
            let place = self.make_place(path)?;
            if let Kind::Directory { mode } = object.kind {
                if place.metadata()?.is_none() {
                    fs::DirBuilder::new().mode(0o700).create(place.path())?;
                }
                self.trim(&place.open()?, mode, object)?;
            } else {
                let temporary = place.beside(TEMPORARY);
                present(fs::remove_file(&temporary))?;
                let made = self.make(&temporary, object, fill).and_then(|()| {
                    checkpoint(format_args!("staged {path:?}"));
                    fs::rename(&temporary, place.path())
                });
                // A rename between two names of one inode also leaves it behind.
                present(fs::remove_file(&temporary))?;
                made?;
            }
            place.directory.sync_all()
        };
        put().with_context(|| format!("cannot write {path:?}"))?;
        checkpoint(format_args!("wrote {path:?}"));
        Ok(())
    }

    /// Writes a file of our own.
    pub(crate) fn write(&self, path: &str, mode: u32, bytes: &[u8]) -> anyhow::Result<()> {
        let file = Object::new(Kind::File {
            mode,
            sha256: String::new(),
        });
        self.put(path, &file, |file| io::Write::write_all(file, bytes))
    }

    /// Removes what is at a canonical path. A directory that holds anything stays.
    pub(crate) fn remove(&self, path: &str) -> anyhow::Result<()> {
        let remove = || {
            let Some(place) = self.place(path)? else {
                return Ok(());
            };
            match place.metadata()? {
                None => return Ok(()),
                Some(found) if !found.is_dir() => fs::remove_file(place.path())?,
                Some(_) => match fs::remove_dir(place.path()) {
                    Err(error)
                        if matches!(
                            error.kind(),
                            ErrorKind::DirectoryNotEmpty | ErrorKind::ResourceBusy
                        ) =>
                    {
                        return Ok(());
                    }
                    removed => removed?,
                },
            }
            place
                .directory
                .sync_all()
                .map(|()| checkpoint(format_args!("removed {path:?}")))
        };
        remove().with_context(|| format!("cannot remove {path:?}"))
    }

    /// Opens a file that is only there to be locked, and creates it if need be.
    pub(crate) fn lock_file(&self, path: &str) -> anyhow::Result<File> {
        let mut options = File::options();
        options
            .write(true)
            .create(true)
            .mode(0o600)
            .custom_flags(OFlags::NOFOLLOW.bits() as i32);
        self.make_place(path)
            .and_then(|place| options.open(place.path()))
            .with_context(|| format!("cannot open {path:?}"))
    }

    /// Removes what a crash left of a write in this directory.
    pub(crate) fn remove_temporary(&self, directory: &str) -> anyhow::Result<()> {
        self.remove(&path::join(directory, TEMPORARY))
    }

    fn make_place(&self, path: &str) -> io::Result<Place> {
        if let Some(place) = self.place(path)? {
            return Ok(place);
        }
        let above = self.make_place(path::split(path).0)?;
        if above.metadata()?.is_none() {
            fs::create_dir(above.path())?;
            self.trim(&above.open()?, 0o755, &Object::new(Kind::Special))?;
            above.directory.sync_all()?;
        }
        self.place(path)?
            .ok_or_else(|| ErrorKind::NotADirectory.into())
    }

    fn make(
        &self,
        at: &Path,
        object: &Object,
        fill: impl FnOnce(&mut File) -> io::Result<()>,
    ) -> io::Result<()> {
        match &object.kind {
            Kind::File { mode, .. } => {
                let mut file = File::options()
                    .write(true)
                    .create_new(true)
                    .mode(0o600)
                    .open(at)?;
                fill(&mut file)?;
                self.trim(&file, *mode, object)
            }
            Kind::Symlink { target } => {
                std::os::unix::fs::symlink(target, at)?;
                if self.is_privileged() {
                    std::os::unix::fs::lchown(at, Some(object.uid), Some(object.gid))?;
                }
                set_attributes(object, |name, value| {
                    rustix::fs::lsetxattr(at, name, value, XattrFlags::empty())
                })
            }
            Kind::HardLink { target } => {
                fs::hard_link(self.place(target)?.ok_or(ErrorKind::NotFound)?.path(), at)
            }
            Kind::Directory { .. } | Kind::Special => Err(ErrorKind::Unsupported.into()),
        }
    }

    /// The owner comes first, because changing it clears the setuid bit and capabilities.
    fn trim(&self, file: &File, mode: u32, object: &Object) -> io::Result<()> {
        if self.is_privileged() {
            std::os::unix::fs::fchown(file, Some(object.uid), Some(object.gid))?;
        }
        set_attributes(object, |name, value| {
            rustix::fs::fsetxattr(file, name, value, XattrFlags::empty())
        })?;
        file.set_permissions(Permissions::from_mode(mode))?;
        file.sync_all()
    }
}

fn set_attributes(
    object: &Object,
    set: impl Fn(&str, &[u8]) -> rustix::io::Result<()>,
) -> io::Result<()> {
    object.attributes.iter().try_for_each(|(name, value)| {
        match set(name, &hex::decode(value).map_err(io::Error::other)?) {
            Ok(()) | Err(Errno::NOTSUP) => Ok(()),
            Err(error) => Err(error.into()),
        }
    })
}
