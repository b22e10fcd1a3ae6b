//! Faults: what would go wrong on any host, however the host was installed.
//!
//! A fault fails the render, unless the pool's target has the same fault. It is then a warning, so
//! that a check which a later version adds never stops a pool whose inputs have not changed. Any new
//! reason to refuse a config therefore belongs here, and not in [`crate::check`].

mod accounts;
mod links;
mod places;
mod units;

pub(crate) use self::accounts::check_user;
pub(crate) use self::places::fault_of_file_at;
use crate::host::HostConfig;
use crate::ignition::Config;
use crate::item::ItemError;

/// Finds the faults of a merged config. `host` is the meaning of `config`.
pub(crate) fn find(config: &Config, host: &HostConfig) -> Vec<ItemError> {
    let mut faults = Vec::new();
    places::check(host, &mut faults);
    links::check(host, &mut faults);
    units::check(config, host, &mut faults);
    accounts::check(host, &mut faults);
    faults
}
