//! Works out which paths a config manages on this host, and what it puts at each of them.
//!
//! Files, units and SSH keys all become paths here, so the transaction only has to write paths.
//! Nothing in this module changes a managed path. It only reads the host and fills the content
//! store.
//!
//! The config is laid over the host as the host would be with no config at all. The result
//! therefore does not depend on earlier configs, and a path that the new config does not manage
//! goes back to its original. The exceptions are revoked SSH keys, dormant settings, and the
//! directory of the kubelet's drop-ins.
//!
//! Where the host's own state would defeat an item, the layout overcomes that if it safely can. If
//! it cannot, it returns a warning that says what will not be true.
//!
//! Start at [`layout`], which has the steps. Each step adds to an [`overlay`]: [`storage`] adds
//! files, directories and links, [`units`] adds systemd units, and [`ssh_keys`] adds keys.
//! [`kubelet`] and [`crio`] add what makes those programs read their settings. Owners come from
//! [`accounts`], and labels from [`selinux`]. [`installed`] looks at the host as it is now.

mod accounts;
mod crio;
mod installed;
mod kubelet;
mod layout;
mod managed_path;
mod new_user;
mod overlay;
mod selinux;
mod ssh_keys;
mod storage;
mod units;

pub(crate) use self::installed::find_node_programs;
pub(crate) use self::kubelet::{DormantConfigs, KubeletLayout, is_for_kubelet};
pub(crate) use self::layout::{Additions, Awakening, ExtraFile, lay_out};
pub(crate) use self::managed_path::{ManagedPath, ManagedPaths};
pub(crate) use self::new_user::NewUser;
pub(crate) use self::selinux::{has_selinux, restore_selinux_labels};
pub(crate) use self::units::ChangedUnits;
