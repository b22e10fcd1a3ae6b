//! The number of a release of OpenShift.

use std::fmt;
use std::str::FromStr;

/// A minor release, such as 4.16.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Version {
    major: u32,
    minor: u32,
}

impl Version {
    /// The first and the last release that the table describes.
    pub(crate) const OLDEST: Self = Self::new(4, 6);
    pub(crate) const NEWEST: Self = Self::new(5, 1);
    const LAST_OF_4: Self = Self::new(4, 23);

    pub(super) const fn new(major: u32, minor: u32) -> Self {
        Self { major, minor }
    }

    /// Whether the table describes this release.
    pub(crate) fn is_known(self) -> bool {
        self <= Self::LAST_OF_4 || (Self::new(5, 0)..=Self::NEWEST).contains(&self)
    }
}

#[derive(Debug, thiserror::Error)]
#[error(
    "write a release of OpenShift from {} on, such as 4.16",
    Version::OLDEST
)]
pub(crate) struct InvalidVersion;

/// Takes `4.16`, and also a full version such as `4.16.20` or `4.8.0-0.nightly`.
impl FromStr for Version {
    type Err = InvalidVersion;

    fn from_str(text: &str) -> Result<Self, InvalidVersion> {
        let mut parts = text.trim_start_matches('v').split('.');
        let mut next_number = || parts.next()?.parse().ok();
        let major = next_number().ok_or(InvalidVersion)?;
        let minor = next_number().ok_or(InvalidVersion)?;

        let version = Self::new(major, minor);
        if version < Self::OLDEST {
            return Err(InvalidVersion);
        }
        Ok(version)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}.{}", self.major, self.minor)
    }
}
