//! Turns a TLS security profile into the kubelet's minimum TLS version and cipher suites.

use mco_crds::{CustomTls, TlsProfile};

use crate::generators::SpecProblem;

const PROFILE: &str = "tlsSecurityProfile";

/// The TLS settings of a KubeletConfiguration.
pub(super) struct TlsSettings {
    pub(super) min_version: String,
    /// The ciphers by their IANA names.
    pub(super) cipher_suites: Vec<&'static str>,
}

impl TlsSettings {
    pub(super) fn from_profile(profile: &TlsProfile) -> Result<Self, SpecProblem> {
        match profile.type_.as_str() {
            "Old" => Ok(Self::new("VersionTLS10", &CIPHERS)),
            "" | "Intermediate" => Ok(Self::new("VersionTLS12", &CIPHERS[..INTERMEDIATE_CIPHERS])),
            // Go does not let anyone choose the ciphers of TLS 1.3.
            "Modern" => Ok(Self::new("VersionTLS13", &[])),
            "Custom" if let Some(custom) = &profile.custom => Self::from_custom_profile(custom),
            _ => Err(SpecProblem::new(
                &[PROFILE, "type"],
                "is not valid",
                "write Old, Intermediate, Modern, or Custom with custom",
            )),
        }
    }

    fn from_custom_profile(custom: &CustomTls) -> Result<Self, SpecProblem> {
        // Profiles are shared with other servers, so they may list ciphers that Go lacks. Those
        // ciphers are skipped.
        let mut ciphers = Vec::new();
        for name in &custom.ciphers {
            if let Some(&cipher) = CIPHERS.iter().find(|cipher| cipher.is_named(name)) {
                ciphers.push(cipher);
            }
        }

        let needs_ciphers = match custom.min_tls_version.as_str() {
            "VersionTLS10" | "VersionTLS11" | "VersionTLS12" => true,
            "VersionTLS13" => false,
            _ => {
                return Err(SpecProblem::new(
                    &[PROFILE, "custom", "minTLSVersion"],
                    "is not valid",
                    "write one of VersionTLS10 to VersionTLS13",
                ));
            }
        };
        if needs_ciphers && ciphers.is_empty() {
            return Err(SpecProblem::new(
                &[PROFILE, "custom", "ciphers"],
                "has none that the kubelet knows",
                "add one such as ECDHE-RSA-AES128-GCM-SHA256",
            ));
        }
        Ok(Self::new(&custom.min_tls_version, &ciphers))
    }

    fn new(min_version: &str, ciphers: &[Cipher]) -> Self {
        Self {
            min_version: min_version.into(),
            cipher_suites: ciphers.iter().map(|cipher| cipher.iana_name).collect(),
        }
    }
}

/// The name under which the kubelet takes a cipher of a TLS profile, if it knows that cipher.
pub fn kubelet_cipher_name(name_in_profile: &str) -> Option<&'static str> {
    let cipher = CIPHERS
        .iter()
        .find(|cipher| cipher.is_named(name_in_profile))?;
    Some(cipher.iana_name)
}

/// Whether the kubelet takes this name in `tlsCipherSuites`.
pub(super) fn is_iana_name_of_known_cipher(name: &str) -> bool {
    CIPHERS.iter().any(|cipher| cipher.iana_name == name) || CIPHERS_OF_NO_PROFILE.contains(&name)
}

/// The further names that the kubelet takes.
const CIPHERS_OF_NO_PROFILE: [&str; 9] = [
    "TLS_AES_128_GCM_SHA256",
    "TLS_AES_256_GCM_SHA384",
    "TLS_CHACHA20_POLY1305_SHA256",
    "TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305",
    "TLS_ECDHE_ECDSA_WITH_RC4_128_SHA",
    "TLS_ECDHE_RSA_WITH_3DES_EDE_CBC_SHA",
    "TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305",
    "TLS_ECDHE_RSA_WITH_RC4_128_SHA",
    "TLS_RSA_WITH_RC4_128_SHA",
];

#[derive(Clone, Copy)]
struct Cipher {
    /// The name that profiles usually use.
    openssl_name: &'static str,
    /// The name that the kubelet takes.
    iana_name: &'static str,
}

impl Cipher {
    fn is_named(&self, name: &str) -> bool {
        name == self.openssl_name || name == self.iana_name
    }
}

/// How many of [`CIPHERS`], counted from the first, make up the profile Intermediate.
const INTERMEDIATE_CIPHERS: usize = 6;

/// The ciphers that the kubelet knows. Together they make up the profile Old.
const CIPHERS: [Cipher; 18] = [
    Cipher {
        openssl_name: "ECDHE-ECDSA-AES128-GCM-SHA256",
        iana_name: "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256",
    },
    Cipher {
        openssl_name: "ECDHE-RSA-AES128-GCM-SHA256",
        iana_name: "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256",
    },
    Cipher {
        openssl_name: "ECDHE-ECDSA-AES256-GCM-SHA384",
        iana_name: "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384",
    },
    Cipher {
        openssl_name: "ECDHE-RSA-AES256-GCM-SHA384",
        iana_name: "TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384",
    },
    Cipher {
        openssl_name: "ECDHE-ECDSA-CHACHA20-POLY1305",
        iana_name: "TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256",
    },
    Cipher {
        openssl_name: "ECDHE-RSA-CHACHA20-POLY1305",
        iana_name: "TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256",
    },
    Cipher {
        openssl_name: "ECDHE-ECDSA-AES128-SHA256",
        iana_name: "TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA256",
    },
    Cipher {
        openssl_name: "ECDHE-RSA-AES128-SHA256",
        iana_name: "TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA256",
    },
    Cipher {
        openssl_name: "ECDHE-ECDSA-AES128-SHA",
        iana_name: "TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA",
    },
    Cipher {
        openssl_name: "ECDHE-RSA-AES128-SHA",
        iana_name: "TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA",
    },
    Cipher {
        openssl_name: "ECDHE-ECDSA-AES256-SHA",
        iana_name: "TLS_ECDHE_ECDSA_WITH_AES_256_CBC_SHA",
    },
    Cipher {
        openssl_name: "ECDHE-RSA-AES256-SHA",
        iana_name: "TLS_ECDHE_RSA_WITH_AES_256_CBC_SHA",
    },
    Cipher {
        openssl_name: "AES128-GCM-SHA256",
        iana_name: "TLS_RSA_WITH_AES_128_GCM_SHA256",
    },
    Cipher {
        openssl_name: "AES256-GCM-SHA384",
        iana_name: "TLS_RSA_WITH_AES_256_GCM_SHA384",
    },
    Cipher {
        openssl_name: "AES128-SHA256",
        iana_name: "TLS_RSA_WITH_AES_128_CBC_SHA256",
    },
    Cipher {
        openssl_name: "AES128-SHA",
        iana_name: "TLS_RSA_WITH_AES_128_CBC_SHA",
    },
    Cipher {
        openssl_name: "AES256-SHA",
        iana_name: "TLS_RSA_WITH_AES_256_CBC_SHA",
    },
    Cipher {
        openssl_name: "DES-CBC3-SHA",
        iana_name: "TLS_RSA_WITH_3DES_EDE_CBC_SHA",
    },
];
