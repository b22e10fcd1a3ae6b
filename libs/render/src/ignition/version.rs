//! The versions of Ignition that go in, and the one that comes out.

/// The version of every rendered config.
pub(crate) const OUTPUT_VERSION: &str = "3.5.0";

/// A version that the renderer reads. Each variant holds the minor number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Version {
    V2(u8),
    V3(u8),
}

impl Version {
    /// [`OUTPUT_VERSION`], parsed.
    pub(crate) const OUTPUT: Self = Self::V3(5);

    /// Returns `None` unless `text` is one of 2.0.0 to 2.2.0 or 3.0.0 to 3.6.0.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        match text.as_bytes() {
            [b'2', b'.', minor @ b'0'..=b'2', b'.', b'0'] => Some(Self::V2(minor - b'0')),
            [b'3', b'.', minor @ b'0'..=b'6', b'.', b'0'] => Some(Self::V3(minor - b'0')),
            _ => None,
        }
    }

    pub(crate) fn major(self) -> u8 {
        match self {
            Self::V2(_) => 2,
            Self::V3(_) => 3,
        }
    }

    pub(crate) fn minor(self) -> u8 {
        match self {
            Self::V2(minor) | Self::V3(minor) => minor,
        }
    }
}
