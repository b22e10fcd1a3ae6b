//! The ways in which distributions keep the certificate authorities that a host trusts.

use serde::{Deserialize, Serialize};

/// One such way, named after the distribution that it comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum TrustStore {
    /// Also Ubuntu and Alpine.
    Debian,
    /// Also RHEL, Fedora CoreOS, Amazon Linux and Azure Linux.
    Fedora,
    /// SLES and openSUSE.
    Suse,
    /// Arch Linux.
    Arch,
    /// Flatcar Container Linux.
    Flatcar,
}

impl TrustStore {
    /// The program that rebuilds the bundle, with its arguments.
    pub fn update_command(self) -> &'static [&'static str] {
        match self {
            Self::Debian | Self::Suse | Self::Flatcar => &["update-ca-certificates"],
            Self::Fedora | Self::Arch => &["update-ca-trust", "extract"],
        }
    }

    /// The directory in which that program looks for an administrator's certificates.
    pub fn anchor_directory(self) -> &'static str {
        match self {
            Self::Debian => "/usr/local/share/ca-certificates",
            Self::Fedora => "/etc/pki/ca-trust/source/anchors",
            Self::Suse => "/etc/pki/trust/anchors",
            Self::Arch => "/etc/ca-certificates/trust-source/anchors",
            Self::Flatcar => "/etc/ssl/certs",
        }
    }

    /// The path for a certificate, with the suffix that the program looks for.
    pub fn anchor_path(self, stem: &str) -> String {
        let suffix = if self == Self::Flatcar { "pem" } else { "crt" };
        format!("{}/{stem}.{suffix}", self.anchor_directory())
    }

    /// The file with all trusted certificates, which programs read.
    pub fn bundle(self) -> &'static str {
        match self {
            Self::Debian | Self::Arch | Self::Flatcar => "/etc/ssl/certs/ca-certificates.crt",
            Self::Fedora => "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
            Self::Suse => "/var/lib/ca-certificates/ca-bundle.pem",
        }
    }
}
