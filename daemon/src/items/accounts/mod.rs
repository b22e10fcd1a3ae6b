//! Users, their groups and their passwords.
//!
//! The daemon edits the [`database`] files itself, as `systemd-sysusers` does. `useradd` is missing
//! from some hosts, and cannot be repeated after it has been killed half way.

mod database;
mod home;
mod ids;
mod membership;
mod password;
mod user;

pub(super) use self::membership::Membership;
pub(crate) use self::password::Password;
pub(super) use self::user::{Login, User, find_login};
