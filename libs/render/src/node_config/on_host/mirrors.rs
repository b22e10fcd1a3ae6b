//! Writes registry mirrors in the format of the host's runtime.
//!
//! The checks let no quote, backslash or line break into a registry or a URL, so those can stand in
//! TOML as they are.

use mco_crds::{ContainerRuntime, Distribution, HostFacts};
use serde_json::{Value, json};

use super::containerd::{CONTAINERD_CONFIG, containerd_registry_directory};
use super::{HEADER, HostFile};
use crate::host::HostConfig;

const CRIO_FILE: &str = "/etc/containers/registries.conf.d/50-mco-rs.conf";

/// How a host's runtime is told of mirrors.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum MirrorFormat {
    /// A `hosts.toml` for each registry.
    Containerd {
        /// The directory that holds those files.
        directory: String,
        /// Whether containerd's config has yet to name that directory.
        needs_config_path: bool,
    },
    /// A drop-in of `registries.conf`.
    Crio,
    /// The `registries.yaml` of k3s or RKE2.
    Rancher {
        /// The path of that file.
        path: &'static str,
    },
}

impl MirrorFormat {
    /// The directory that containerd is given if it has none.
    pub const CONTAINERD_DIRECTORY: &str = "/etc/containerd/certs.d";

    /// The format on a host that has `config`, or else why it can have no mirrors, with the remedy.
    pub fn of(config: &HostConfig, host: &HostFacts) -> Result<Self, String> {
        match (host.runtime, host.distribution) {
            (Some(ContainerRuntime::Containerd), _) => Self::of_containerd(config, host),
            (Some(ContainerRuntime::Crio), _) => Ok(Self::Crio),
            (_, Distribution::K3s) => Ok(Self::Rancher {
                path: "/etc/rancher/k3s/registries.yaml",
            }),
            (_, Distribution::Rke2) => Ok(Self::Rancher {
                path: "/etc/rancher/rke2/registries.yaml",
            }),
            // A host that is only a folder runs nothing, so it gets the commonest format.
            _ if !host.systemd => Ok(Self::Containerd {
                directory: Self::CONTAINERD_DIRECTORY.to_owned(),
                needs_config_path: false,
            }),
            _ => Err(
                "registryMirrors need containerd, CRI-O, k3s or RKE2, and this host runs none \
                      of them as a service; write its runtime's own settings under files"
                    .to_owned(),
            ),
        }
    }

    fn of_containerd(config: &HostConfig, host: &HostFacts) -> Result<Self, String> {
        let mut directory = host.registry_directory.clone();
        if let Some(bytes) = config.file_contents(CONTAINERD_CONFIG) {
            directory = containerd_registry_directory(&String::from_utf8_lossy(&bytes));
            if directory.is_none() {
                return Err(format!(
                    "the config's own {CONTAINERD_CONFIG} sets no config_path for registries, so \
                     containerd would ignore registryMirrors; set it to {:?} there",
                    Self::CONTAINERD_DIRECTORY
                ));
            }
        }
        Ok(Self::Containerd {
            needs_config_path: directory.is_none(),
            directory: directory.unwrap_or_else(|| Self::CONTAINERD_DIRECTORY.to_owned()),
        })
    }
}

/// The parts of a mirror's URL.
pub(in crate::node_config) struct Mirror<'a> {
    scheme: &'a str,
    /// The URL without its scheme.
    pub(in crate::node_config) location: &'a str,
    host: &'a str,
    /// What goes in front of an image's name. It may be empty.
    prefix: &'a str,
}

impl<'a> Mirror<'a> {
    pub(in crate::node_config) fn parse(url: &'a str) -> Option<Self> {
        let (scheme, location) = url.split_once("://")?;
        let (host, path) = location.split_once('/').unwrap_or((location, ""));
        // People copy URLs from containerd's files, where a path begins with the API's version.
        let prefix = if path == "v2" {
            ""
        } else {
            path.strip_prefix("v2/").unwrap_or(path)
        };
        ["http", "https"].contains(&scheme).then_some(Self {
            scheme,
            location,
            host,
            prefix,
        })
    }

    fn server(&self) -> String {
        format!("{}://{}", self.scheme, self.host)
    }
}

/// A registry with its mirrors.
type Entry<'a> = (&'a str, Vec<Mirror<'a>>);

pub(super) fn files(
    config: &HostConfig,
    host: &HostFacts,
    hosts_own_file: &dyn Fn(&str) -> String,
) -> Result<Vec<HostFile>, String> {
    let mut entries: Vec<Entry> = Vec::new();
    for (registry, urls) in &config.node_items().registry_mirrors {
        let mirrors = urls.iter().filter_map(|url| Mirror::parse(url));
        entries.push((registry, mirrors.collect()));
    }
    if entries.is_empty() {
        return Ok(Vec::new());
    }

    match MirrorFormat::of(config, host)? {
        MirrorFormat::Containerd { directory, .. } => {
            let files = entries
                .iter()
                .map(|entry| containerd_file(&directory, entry));
            files.collect()
        }
        MirrorFormat::Crio => Ok(vec![crio_file(&entries)]),
        MirrorFormat::Rancher { path } => {
            Ok(vec![rancher_file(path, &hosts_own_file(path), &entries)?])
        }
    }
}

fn require_whole_registry(registry: &str) -> Result<(), String> {
    if registry.contains(['/', '*']) {
        return Err(format!(
            "containerd mirrors only whole registries, and {registry} is a part of one or a \
             pattern; name each registry by its host"
        ));
    }
    Ok(())
}

fn containerd_file(directory: &str, (registry, mirrors): &Entry) -> Result<HostFile, String> {
    require_whole_registry(registry)?;
    let mut text = HEADER.to_owned();
    for mirror in mirrors {
        let server = mirror.server();
        if mirror.prefix.is_empty() {
            text += &format!("\n[host.\"{server}\"]\n");
        } else {
            text += &format!("\n[host.\"{server}/v2/{}\"]\n", mirror.prefix);
            text += "override_path = true\n";
        }
        text += "capabilities = [\"pull\", \"resolve\"]\n";
    }
    Ok(HostFile::public(
        format!("{directory}/{registry}/hosts.toml"),
        text,
    ))
}

fn crio_file(entries: &[Entry]) -> HostFile {
    let mut text = HEADER.to_owned();
    for (registry, mirrors) in entries {
        text += &format!("\n[[registry]]\nprefix = \"{registry}\"\n");
        if !registry.starts_with('*') {
            text += &format!("location = \"{registry}\"\n");
        }
        for mirror in mirrors {
            let location = format!("{}/{}", mirror.host, mirror.prefix);
            let location = location.trim_end_matches('/');
            text += &format!("\n[[registry.mirror]]\nlocation = \"{location}\"\n");
            if mirror.scheme == "http" {
                text += "insecure = true\n";
            }
        }
    }
    HostFile::public(CRIO_FILE, text)
}

/// There is only one such file, so the host's own settings are kept in it. They may include logins.
fn rancher_file(path: &str, hosts_own: &str, entries: &[Entry]) -> Result<HostFile, String> {
    let not_understood = || format!("the host's own {path:?} is not a mapping in YAML; correct it");
    let mut settings: Value = serde_saphyr::from_str(hosts_own).map_err(|_| not_understood())?;
    let can_take_keys = |value: &Value| value.is_null() || value.is_object();
    if !can_take_keys(&settings) || !can_take_keys(&settings["mirrors"]) {
        return Err(not_understood());
    }

    for (registry, mirrors) in entries {
        require_whole_registry(registry)?;
        let servers: Vec<String> = mirrors.iter().map(Mirror::server).collect();
        let mut entry = json!({"endpoint": servers});

        let prefix = mirrors.first().map_or("", |mirror| mirror.prefix);
        if mirrors.iter().any(|mirror| mirror.prefix != prefix) {
            return Err(format!(
                "k3s and RKE2 give all mirrors of a registry the same path, and those of {registry} \
                 differ; keep the mirrors that agree"
            ));
        }
        if !prefix.is_empty() {
            entry["rewrite"] = json!({"^(.*)$": format!("{prefix}/$1")});
        }
        settings["mirrors"][*registry] = entry;
    }

    // YAML includes JSON.
    Ok(HostFile {
        path: path.to_owned(),
        mode: 0o600,
        text: format!("{HEADER}{settings:#}\n"),
    })
}
