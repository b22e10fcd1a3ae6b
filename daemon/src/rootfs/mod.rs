//! The host's file system, reached only below the directory given as `--root`.
//!
//! Paths in the daemon are strings, as the host sees them. Most functions take a *canonical* path:
//! one that is absolute and has no link, `.` or `..` before its last component. A file has only
//! one canonical path, and using one never follows a link.
//!
//! - [`object`] describes what can be at a path. [`path`] and [`resolve`](mod@resolve) work on
//!   the paths themselves.
//! - [`root`] reads, [`compare`] compares and [`write`](mod@write) writes one path at a time. They
//!   use a [`pinned`] path, so that a concurrent rename cannot redirect them.
//! - [`edit`] changes a file that others own.
//! - [`content_store`] keeps the bytes of files by their [`hash`].
//! - [`converge`](mod@converge) brings many paths to a desired state. Beforehand, [`obstacles`]
//!   checks that they can be changed, and [`space`] that the disks have room.

mod compare;
mod content_store;
mod converge;
mod edit;
mod hash;
mod object;
mod obstacles;
pub(crate) mod path;
mod pinned;
mod resolve;
mod root;
mod space;
mod write;

pub(crate) use self::content_store::ContentStore;
pub(crate) use self::converge::converge;
pub(crate) use self::hash::sha256;
pub(crate) use self::object::{FsObject, ObjectKind, Ownership, READABLE_BY_OTHERS, Tree};
pub(crate) use self::obstacles::{check_can_edit, check_no_obstacles, is_in_memory};
pub(crate) use self::resolve::{FinalLink, resolve};
pub(crate) use self::root::Root;
pub(crate) use self::space::{check_free_space, size_of_copies};
