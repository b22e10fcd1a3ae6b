//! The files that a config's NodeConfig items need on one host. Where they go, and in which format,
//! depends on what the host runs.

mod containerd;
mod mirrors;

use mco_crds::{HostFacts, TrustStore};
use sha2::{Digest, Sha256};

pub use self::containerd::{
    CONTAINERD_CONFIG, containerd_registry_directory, registry_settings_table,
};
pub(super) use self::mirrors::Mirror;
pub use self::mirrors::MirrorFormat;
use super::items::NodeItems;
use crate::host::HostConfig;

/// How the name of each file with one of our certificates begins.
pub const CERTIFICATE_PREFIX: &str = "mco-rs-";
/// The name sorts after `99-sysctl.conf`, so these values win at boot.
const SYSCTL_FILE: &str = "/etc/sysctl.d/zz-mco-rs.conf";
const MODULES_FILE: &str = "/etc/modules-load.d/mco-rs.conf";
const HEADER: &str = "# mco-rs writes this file from NodeConfigs.\n";

/// A file that root owns, and that a config needs although it does not list it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct HostFile {
    /// The file's path.
    pub path: String,
    /// The file's permission bits.
    pub mode: u32,
    /// The file's contents.
    pub text: String,
}

impl HostFile {
    /// A file that everyone may read.
    pub fn public(path: impl Into<String>, text: String) -> Self {
        Self {
            path: path.into(),
            mode: 0o644,
            text,
        }
    }
}

/// The files for a config's sysctls, modules, authorities and mirrors, or else why this host cannot
/// have one of those, with the remedy.
///
/// `hosts_own_file` gives the text that a path would have without any config, or an empty one.
pub fn host_files(
    config: &HostConfig,
    host: &HostFacts,
    hosts_own_file: &dyn Fn(&str) -> String,
) -> Result<Vec<HostFile>, String> {
    let items = config.node_items();
    let mut files = kernel_files(items);
    files.extend(certificate_files(items, host)?);
    files.extend(mirrors::files(config, host, hosts_own_file)?);

    for file in &files {
        if config.entries().contains_key(&file.path) {
            return Err(format!(
                "{:?} is where this host needs a NodeConfig's sysctls, modules, authorities or \
                 mirrors, and the config also lists it as a file; keep one of the two",
                file.path
            ));
        }
    }
    Ok(files)
}

/// The path at which the kernel shows a sysctl. If the name's first separator is a dot, then a slash
/// in it stands for a dot, as in `net.ipv4.conf.eth0/100.forwarding`.
pub fn sysctl_path(name: &str) -> String {
    if name
        .chars()
        .find(|character| matches!(character, '.' | '/'))
        == Some('/')
    {
        return format!("/proc/sys/{name}");
    }
    let swap = |character| match character {
        '.' => '/',
        '/' => '.',
        other => other,
    };
    format!("/proc/sys/{}", name.chars().map(swap).collect::<String>())
}

fn kernel_files(items: &NodeItems) -> Vec<HostFile> {
    let mut files = Vec::new();
    if !items.sysctls.is_empty() {
        let mut text = HEADER.to_owned();
        for (name, value) in &items.sysctls {
            text += &format!("{name} = {value}\n");
        }
        files.push(HostFile::public(SYSCTL_FILE, text));
    }
    if !items.kernel_modules.is_empty() {
        let mut text = HEADER.to_owned();
        for name in &items.kernel_modules {
            text += &format!("{name}\n");
        }
        files.push(HostFile::public(MODULES_FILE, text));
    }
    files
}

fn certificate_files(items: &NodeItems, host: &HostFacts) -> Result<Vec<HostFile>, String> {
    let mut files = Vec::new();
    for (name, ca) in &items.trusted_cas {
        let store = match host.trust_store {
            Some(store) => store,
            // A host that is only a folder runs nothing, so it gets the files where Debian has them.
            None if !host.systemd => TrustStore::Debian,
            None => {
                return Err(format!(
                    "trusted CA {name} needs update-ca-certificates or update-ca-trust, and this \
                     host has neither; install its package ca-certificates"
                ));
            }
        };
        for certificate in &ca.certificates {
            // Debian's tool indexes only files that hold one certificate, and only when a file comes
            // or goes. So each certificate gets a file, whose name changes with it.
            let digest = hex::encode(&Sha256::digest(certificate)[..4]);
            let path = store.anchor_path(&format!("{CERTIFICATE_PREFIX}{name}-{digest}"));
            files.push(HostFile::public(path, certificate.clone()));
        }
    }
    Ok(files)
}
