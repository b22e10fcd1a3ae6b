//! The host's packages, through apt or dnf.
//!
//! A change of packages is made in two steps. Before the drain, [`resolve`] works it out and downloads
//! every file that it or its undo needs. Later, [`carry_out`] makes it from those files alone. An undo
//! is the same change, reversed.
//!
//! | Module | Job |
//! |---|---|
//! | [`manager`] | What the rest of the daemon calls |
//! | [`inventory`], [`managed`], [`change`] | What the host has, what its config has there, and what is to change |
//! | [`backend`], [`apt`], [`dnf`] | The questions for a package manager, and how each is asked |
//! | [`future_settings`] | Shows the package manager the repositories that the update will add |
//! | [`installer`] | Runs the commands that change packages, so that they outlive the daemon |
//! | [`workspace`] | Holds the downloads, and runs the commands that change nothing |

mod apt;
mod backend;
mod carry_out;
mod change;
mod dnf;
mod future_settings;
mod installer;
mod inventory;
mod managed;
mod manager;
mod resolve;
mod workspace;

pub(crate) use self::change::PackageChange;
pub(crate) use self::future_settings::FutureFiles;
pub(crate) use self::installer::LockIsHeld;
pub(crate) use self::managed::ManagedPackages;
pub(crate) use self::manager::PackageManager;
pub(crate) use self::resolve::{PackageRequest, ResolvedPackages};
pub(crate) use self::workspace::ToolFailure;
