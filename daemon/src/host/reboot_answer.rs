//! dnf takes seconds to say whether the host needs a reboot, so its answer is kept until a package
//! changes.

use jiff::Timestamp;

/// When each of some files last changed. A missing file has no time.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct ChangeTimes(pub(super) Vec<Option<Timestamp>>);

pub(super) struct RebootAnswer {
    /// The package manager's files at the time of the answer.
    pub(super) database: ChangeTimes,
    /// The reason for a reboot, or why dnf could not tell.
    pub(super) reason: Result<Option<String>, String>,
}
