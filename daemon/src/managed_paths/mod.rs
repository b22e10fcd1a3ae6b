//! Works out which paths a config manages on this host, and what it puts at each of them.
//!
//! Files, units and SSH keys all become paths here, so the transaction only has to write paths.
//! Nothing in this module changes a managed path. It only reads the host and fills the content
//! store.
//!
//! The config is laid over the host as the host would be with no config at all. The result
//! therefore does not depend on earlier configs, and a path that the new config does not manage
//! goes back to its original. There are two exceptions: revoked SSH keys, and dormant drop-ins.
//!
//! Where the host's own state would defeat an item, the layout overcomes that if it safely can. If
//! it cannot, it returns a warning that says what will not be true.
//!
//! Start at [`layout`], which has the steps. Each step adds to an [`overlay`]: [`storage`] adds
//! files, directories and links, [`units`] adds systemd units, and [`ssh_keys`] adds keys. Owners
//! come from [`accounts`], and labels from [`selinux`].

mod accounts;
mod layout;
mod managed_path;
mod overlay;
mod selinux;
mod ssh_keys;
mod storage;
mod units;

pub(crate) use self::layout::{ExtraFile, lay_out};
pub(crate) use self::managed_path::ManagedPaths;
pub(crate) use self::selinux::has_selinux;
pub(crate) use self::units::ChangedUnits;
