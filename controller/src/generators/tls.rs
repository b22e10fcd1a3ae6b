//! A TLS profile as the kubelet's minimum version and cipher suites.

use mco_crds::TlsProfile;

/// By OpenSSL's name and by IANA's, which the kubelet takes. The first six make up Intermediate, and all make up Old.
const CIPHERS: [(&str, &str); 18] = [
    (
        "ECDHE-ECDSA-AES128-GCM-SHA256",
        "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256",
    ),
    (
        "ECDHE-RSA-AES128-GCM-SHA256",
        "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256",
    ),
    (
        "ECDHE-ECDSA-AES256-GCM-SHA384",
        "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384",
    ),
    (
        "ECDHE-RSA-AES256-GCM-SHA384",
        "TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384",
    ),
    (
        "ECDHE-ECDSA-CHACHA20-POLY1305",
        "TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256",
    ),
    (
        "ECDHE-RSA-CHACHA20-POLY1305",
        "TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256",
    ),
    (
        "ECDHE-ECDSA-AES128-SHA256",
        "TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA256",
    ),
    (
        "ECDHE-RSA-AES128-SHA256",
        "TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA256",
    ),
    (
        "ECDHE-ECDSA-AES128-SHA",
        "TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA",
    ),
    ("ECDHE-RSA-AES128-SHA", "TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA"),
    (
        "ECDHE-ECDSA-AES256-SHA",
        "TLS_ECDHE_ECDSA_WITH_AES_256_CBC_SHA",
    ),
    ("ECDHE-RSA-AES256-SHA", "TLS_ECDHE_RSA_WITH_AES_256_CBC_SHA"),
    ("AES128-GCM-SHA256", "TLS_RSA_WITH_AES_128_GCM_SHA256"),
    ("AES256-GCM-SHA384", "TLS_RSA_WITH_AES_256_GCM_SHA384"),
    ("AES128-SHA256", "TLS_RSA_WITH_AES_128_CBC_SHA256"),
    ("AES128-SHA", "TLS_RSA_WITH_AES_128_CBC_SHA"),
    ("AES256-SHA", "TLS_RSA_WITH_AES_256_CBC_SHA"),
    ("DES-CBC3-SHA", "TLS_RSA_WITH_3DES_EDE_CBC_SHA"),
];

pub(super) fn settings(profile: &TlsProfile) -> Result<(&str, Vec<&'static str>), String> {
    let first = |count| CIPHERS.iter().take(count).map(|(_, iana)| *iana).collect();
    match (&*profile.type_, &profile.custom) {
        ("Old", _) => Ok(("VersionTLS10", first(CIPHERS.len()))),
        ("" | "Intermediate", _) => Ok(("VersionTLS12", first(6))),
        // Go does not let anyone choose the ciphers of TLS 1.3.
        ("Modern", _) => Ok(("VersionTLS13", Vec::new())),
        ("Custom", Some(custom)) => {
            let version = &*custom.min_tls_version;
            // Profiles are shared with other servers, so they also list ciphers that Go lacks.
            let known = custom.ciphers.iter().filter_map(|name| CIPHERS.iter().find(|(a, b)| name == a || name == b));
            let ciphers: Vec<_> = known.map(|(_, iana)| *iana).collect();
            match version.strip_prefix("VersionTLS1") {
                Some("0" | "1" | "2") if ciphers.is_empty() => Err(format!(
                    "spec.tlsSecurityProfile.custom.ciphers has none that the kubelet knows; add one such as {}",
                    CIPHERS[1].0
                )),
                Some("0" | "1" | "2" | "3") => Ok((version, ciphers)),
                _ => Err("spec.tlsSecurityProfile.custom.minTLSVersion is not valid; write one of VersionTLS10 to VersionTLS13".into()),
            }
        }
        _ => {
            Err("spec.tlsSecurityProfile.type is not valid; write Old, Intermediate, Modern, or Custom with custom"
                .into())
        }
    }
}
