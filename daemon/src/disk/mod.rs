//! The host's files, reached only below the root.

mod contents;
mod converge;
mod object;
pub(crate) mod path;
mod root;
mod write;

pub(crate) use self::contents::{Contents, sha256};
pub(crate) use self::converge::{Tree, check_room, converge};
pub(crate) use self::object::{Kind, Object};
pub(crate) use self::root::Root;
