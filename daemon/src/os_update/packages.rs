//! The RPM packages behind a config's `kernelType` and `extensions`.

use std::collections::BTreeSet;

use mco_render::HostConfig;

/// The default kernel, which is removed from the base image to make way for another kernel type.
pub(super) const DEFAULT_KERNEL: [&str; 5] = [
    "kernel",
    "kernel-core",
    "kernel-modules",
    "kernel-modules-core",
    "kernel-modules-extra",
];

const REALTIME_KERNEL: [&str; 3] = [
    "kernel-rt-core",
    "kernel-rt-modules",
    "kernel-rt-modules-extra",
];

const LARGE_PAGE_KERNEL: [&str; 4] = [
    "kernel-64k-core",
    "kernel-64k-modules",
    "kernel-64k-modules-core",
    "kernel-64k-modules-extra",
];

/// All the packages that a config layers over the base image.
pub(super) fn layered_by(config: &HostConfig) -> BTreeSet<String> {
    let mut packages = for_kernel_type(config);
    packages.extend(for_extensions(config));
    packages
}

/// The packages of the config's kernel type. The default kernel needs none.
pub(super) fn for_kernel_type(config: &HostConfig) -> BTreeSet<String> {
    match config.kernel_type() {
        Some("realtime") => to_set(&REALTIME_KERNEL),
        Some("64k-pages") => to_set(&LARGE_PAGE_KERNEL),
        _ => BTreeSet::new(),
    }
}

/// The packages of every kernel type but the default.
pub(super) fn for_any_kernel_type() -> BTreeSet<String> {
    let mut packages = to_set(&REALTIME_KERNEL);
    packages.extend(to_set(&LARGE_PAGE_KERNEL));
    packages
}

pub(super) fn for_extensions(config: &HostConfig) -> BTreeSet<String> {
    let mut packages = BTreeSet::new();
    for extension in config.extensions() {
        packages.extend(to_set(for_extension(extension)));
    }
    packages
}

fn for_extension(extension: &str) -> &'static [&'static str] {
    match extension {
        "ipsec" => &[
            "NetworkManager-libreswan",
            "libreswan",
            "openvswitch3.5-ipsec",
        ],
        "kerberos" => &["krb5-workstation", "libkadm5"],
        "kernel-devel" => &["kernel-devel", "kernel-headers"],
        "sandboxed-containers" => &["kata-containers"],
        "sysstat" => &["sysstat"],
        "two-node-ha" => &["fence-agents-all", "pacemaker", "pcs"],
        "usbguard" => &["usbguard"],
        _ => &[],
    }
}

fn to_set(packages: &[&str]) -> BTreeSet<String> {
    packages.iter().copied().map(String::from).collect()
}
