//! Finds out what the host runs, and whether it can be managed at all.

use mco_crds::{ContainerRuntime, HostFacts};
use mco_render::HostConfig;
use mco_render::node_config::{CONTAINERD_CONFIG, containerd_registry_directory};

use super::handle::Host;
use super::mounts::find_unsupported_mount;
use super::state::InstalledConfig;
use crate::environment_file::read_os_release;
use crate::items::find_trust_store;
use crate::managed_paths::find_node_programs;
use crate::programs::Environment;
use crate::rootfs::Root;

/// The facts are on the Node, which many programs cache, so a name in them is cut to this length.
const MAX_NAME_BYTES: usize = 100;

/// systemd creates this directory when it starts.
const SYSTEMD_RUNTIME_DIRECTORY: &str = "/run/systemd/system";

/// What is known of a host.
pub(super) struct Survey {
    pub(super) facts: HostFacts,
    /// The paths of the kubelet's checkpoints, whether they exist or not.
    pub(super) kubelet_checkpoints: Vec<String>,
}

impl Survey {
    pub(super) fn has_dormant_configs(&self) -> bool {
        let kubelet = self.facts.kubelet.as_ref();
        kubelet.is_some_and(|kubelet| kubelet.dormant)
    }
}

impl Host {
    pub(crate) fn facts(&self) -> anyhow::Result<HostFacts> {
        let state = self.lock_state()?;
        let config = self.read_stored_spec(&state.current)?;
        Ok(self.survey(&state.current, &config)?.facts)
    }

    /// `current` and `config` are the same config: as it is installed, and as its spec describes it.
    pub(super) fn survey(
        &self,
        current: &InstalledConfig,
        config: &HostConfig,
    ) -> anyhow::Result<Survey> {
        let programs = find_node_programs(&self.content_store(), config, &current.paths)?;

        let mut facts = HostFacts::default();
        let os_release = read_os_release(&self.root);
        facts.os = short_value(&os_release, "PRETTY_NAME").to_owned();
        facts.os_id = short_value(&os_release, "ID").to_owned();
        facts.os_version = short_value(&os_release, "VERSION_ID").to_owned();
        facts.architecture = architecture().to_owned();
        facts.systemd = self.root.exists(SYSTEMD_RUNTIME_DIRECTORY);
        facts.runtime = programs.runtime;
        if facts.runtime == Some(ContainerRuntime::Containerd) {
            let config = self.root.read_lossy(CONTAINERD_CONFIG).ok().flatten();
            facts.registry_directory = containerd_registry_directory(&config.unwrap_or_default());
        }
        facts.trust_store = find_trust_store(&self.root);
        facts.unsupported = find_unsupported_mount(&self.root, &self.state_directory);

        let mut kubelet_checkpoints = Vec::new();
        if let Some(kubelet) = &programs.kubelet {
            let mut kubelet_facts = kubelet.facts(&self.root);
            kubelet_facts.dormant = programs.has_dormant_configs;
            facts.kubelet = Some(kubelet_facts);
            facts.distribution = kubelet.distribution;
            kubelet_checkpoints = kubelet.checkpoints();
        }
        Ok(Survey {
            facts,
            kubelet_checkpoints,
        })
    }
}

/// Names the hosts that have the same packages to choose from, as in `debian 13 amd64`.
pub(super) fn platform(root: &Root) -> String {
    let os_release = read_os_release(root);
    let id = short_value(&os_release, "ID");
    let version = short_value(&os_release, "VERSION_ID");
    // On Red Hat's family a patch itself moves a host from one minor version to the next.
    let is_like_red_hat = os_release.contains_key("PLATFORM_ID");
    let version = match version.split_once('.') {
        Some((major, _)) if is_like_red_hat => major,
        _ => version,
    };
    format!("{id} {version} {}", architecture())
}

fn short_value<'a>(os_release: &'a Environment, key: &str) -> &'a str {
    let value = os_release.get(key).map_or("", String::as_str);
    &value[..value.floor_char_boundary(MAX_NAME_BYTES)]
}

/// The architecture that the daemon was built for, as Kubernetes names it.
fn architecture() -> &'static str {
    match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        "powerpc64" => "ppc64le",
        other => other,
    }
}
