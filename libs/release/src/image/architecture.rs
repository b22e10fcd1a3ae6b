//! Processor architectures, by the names that images and update graphs use.

/// The architecture that this program was built for, such as `amd64`.
pub fn native_architecture() -> &'static str {
    match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        "powerpc64" => "ppc64le",
        other => other,
    }
}
