//! The versions of the variant `openshift`. Each is named after a release of OpenShift.

/// A version `4.N.0`, as its minor number.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) struct Version(u32);

impl Version {
    const OLDEST: Self = Self(8);
    pub(super) const NEWEST: Self = Self(22);
    pub(super) const RANGE: &str = "4.8.0 to 4.22.0";

    /// Returns `None` unless the text is a version that we translate.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let (minor, patch) = text.strip_prefix("4.")?.split_once('.')?;
        let version = Self(minor.parse().ok()?);
        let is_known = (Self::OLDEST..=Self::NEWEST).contains(&version) && patch.parse() == Ok(0);
        is_known.then_some(version)
    }

    /// Whether a text that [`Self::parse`] refuses could be a version of a later Butane.
    pub(super) fn may_be_newer(text: &str) -> bool {
        let mut numbers = text
            .split('.')
            .map(|number| number.parse::<u32>().unwrap_or_default());
        let major = numbers.next().unwrap_or_default();
        let minor = numbers.next().unwrap_or_default();
        major > 4 || (major == 4 && minor > Self::NEWEST.0) || text.ends_with("-experimental")
    }

    /// The version of Ignition that Butane writes.
    pub(super) fn ignition(self) -> &'static str {
        match self.0 {
            ..14 => "3.2.0",
            14..19 => "3.4.0",
            19.. => "3.5.0",
        }
    }

    pub(super) fn compresses_files(self) -> bool {
        self.0 >= 10
    }

    /// Whether the text of a unit, and SSH keys, can come from local files.
    pub(super) fn has_local_units_and_keys(self) -> bool {
        self.0 >= 14
    }
}
