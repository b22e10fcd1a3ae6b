//! The things on a host that a config sets, and that are not whole paths: a block in a file, a user,
//! a sysctl, and so on.
//!
//! An [`Item`] is one such thing in one state, as in "this sysctl has this value". Each kind has a
//! file, in which it implements [`Kind`]: how to plan it, apply it, check it and undo it. Everything
//! else is the same for all kinds. [`plan`] works out an update's [`Step`]s, the journal stores them,
//! and drift is any item of the current config whose check fails.
//!
//! To add a kind, write its file, and add it to [`Item`] and to the list in [`plan`].

mod accounts;
mod blocks;
mod item;
mod kind;
mod module;
mod plan;
mod registry_directory;
mod sysctl;
mod trust;
mod unit_state;

pub(crate) use self::accounts::Password;
pub(crate) use self::item::Item;
pub(crate) use self::kind::Moment;
pub(crate) use self::plan::{ItemPlanner, ManagedItem, PlannedItems, Step};
pub(crate) use self::trust::find_trust_store;
