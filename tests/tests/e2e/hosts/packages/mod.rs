//! Packages and patches, with the real apt and the real dnf.

mod repositories;

pub(super) use self::repositories::Manager;
