//! A user that an update creates before it writes any path.

use crate::rootfs::Ownership;

/// Such a user may own some of the paths, and the home may hold some.
pub(crate) struct NewUser {
    pub(crate) name: String,
    pub(crate) owner: Ownership,
    pub(crate) home: String,
}
