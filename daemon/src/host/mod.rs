//! One host, and the transaction that takes it from one config to another.
//!
//! Nothing here talks to the API server, and all of it blocks. The undo timer works on the same
//! state from another process, so each operation locks the state and reads it afresh.
//!
//! Each update is one transaction, which consists of four calls on a [`Host`]:
//!
//! 1. [`Host::prepare`] checks the config, makes the backups and builds a journal in memory.
//!    [`Host::download`] then fetches any OS image and packages.
//! 2. [`Host::begin`] stores the journal. From then on the update is either finished or undone.
//! 3. [`Host::advance`] writes the config and takes the post-update action, as far as it can.
//! 4. [`Host::confirm`] makes the new config the current one.
//!
//! An update that changes packages makes the first three calls twice: once for the packages, and then
//! for all the rest.
//!
//! | Module | Job |
//! |---|---|
//! | [`state`] | The stored format, and the stages of an update. Read this first |
//! | [`handle`] | The [`Host`] itself, its locks and its state file |
//! | [`prepare`] | The first call |
//! | [`transaction`] | The other three calls, and the undo |
//! | [`checks`] | Whether the host works after an update, and why not |
//! | [`hooks`] | The commands that run before the drain, before the reboot and after the update |
//! | [`packages`], [`package_output`] | Access to apt or dnf |
//! | [`maintenance`], [`reboot_signal`] | Whether the host needs patches or a reboot |
//! | [`drift`] | How the host differs from its config |
//! | [`templates`] | Whether the config's templates still give what the host has |
//! | [`boot`] | Reboots, and tells one boot from the next |
//! | [`facts`], [`mounts`] | What the host runs, and whether it can be managed |
//! | [`status`] | Which config the host has, and which it had |
//! | [`cleanup`], [`release`] | Remove what an update left behind, or all that the daemon did |

mod boot;
mod checks;
mod cleanup;
mod drift;
mod facts;
mod handle;
mod hooks;
mod maintenance;
mod mounts;
mod package_output;
mod packages;
mod prepare;
mod reboot_answer;
mod reboot_signal;
mod release;
mod state;
mod status;
mod templates;
#[cfg(test)]
mod tests;
mod transaction;

pub(crate) use self::drift::Repair;
pub(crate) use self::handle::Host;
pub(crate) use self::maintenance::MaintenanceStatus;
pub(crate) use self::prepare::PrepareError;
pub(crate) use self::prepare::prepared_update::PreparedUpdate;
pub(crate) use self::prepare::request::UpdateRequest;
pub(crate) use self::reboot_answer::ChangeTimes;
#[cfg(test)]
pub(crate) use self::state::TaskReceipt;
pub(crate) use self::state::{Failure, PostAction, TurnId, UpdateMode};
pub(crate) use self::status::HostStatus;
pub(crate) use self::templates::OutdatedOutput;
pub(crate) use self::transaction::outcome::UpdateOutcome;
