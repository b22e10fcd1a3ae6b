//! Checks that the host works after an update.
//!
//! [`choose`] decides which units are to be checked, before the update begins. [`watch`] does the
//! checking, and asks [`judge`] about each unit. If one has failed, [`explain`] says why, with an
//! [`excerpt`] from its journal. [`kubelet`] looks at the running kubelet's flags. At last come the
//! [`items`] and the [`commands`] of NodeConfigs.

mod choose;
mod commands;
mod excerpt;
mod explain;
mod items;
mod judge;
mod kubelet;
mod watch;

pub(super) use self::choose::choose_checks;
pub(super) use self::commands::{describe_failed_command, run_commands};
pub(super) use self::excerpt::{add_private_files, add_private_texts, quote_end_without};
pub(super) use self::explain::explain_failure;
pub(super) use self::items::check_items;
pub(super) use self::watch::check_host;
