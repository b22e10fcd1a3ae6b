//! Warns of the settings that are lost because KubeletConfigs do not combine on OpenShift.
//!
//! Each of them sets the whole of `kubelet.conf`, so the one that is merged last hides the rest.

use std::collections::BTreeSet;

use mco_crds::text::inline_listing;
use mco_manifests::{Kind, Object};
use serde_json::Value;

use super::kubelet::{Base, configuration_in};
use crate::change::reaction::Reaction;
use crate::openshift::kubelet::{self, NODE_SIZING_FILE, settings_differing_from};
use crate::openshift::{Version, normalized_spec};
use crate::snapshot::{Pool, Snapshot, generator_key, role_of};

const MAX_LISTED_SETTINGS: usize = 20;

/// One MachineConfig that sets `kubelet.conf`.
struct Layer<'a> {
    config: &'a Object,
    /// The KubeletConfig behind the MachineConfig, or else the MachineConfig, as `Kind/name`.
    label: String,
    is_from_kubelet_config: bool,
    /// The dotted paths of what its KubeletConfig sets in `kubelet.conf`, and in the sizing file.
    settings: BTreeSet<String>,
    sized_settings: BTreeSet<String>,
    has_sizing_file: bool,
}

impl Reaction<'_> {
    pub(super) fn warn_of_hidden_settings(&mut self, version: Version) {
        // Reading every MachineConfig takes time, and only a change of these brings a warning.
        if self.consequences.causes.is_empty() && self.consequences.regenerated_roles.is_empty() {
            return;
        }

        let snapshot = self.after.clone();
        for pool in snapshot.pools() {
            let layers = layers_of(&pool, &snapshot, version);
            let Some((winner, hidden_layers)) = layers.split_last() else {
                continue;
            };
            for hidden in hidden_layers
                .iter()
                .filter(|layer| layer.is_from_kubelet_config)
            {
                self.warn_of_layer(hidden, winner, pool.name());
            }
        }
    }

    /// Warns only if the change concerns one of the two.
    fn warn_of_layer(&mut self, hidden: &Layer, winner: &Layer, pool_name: &str) {
        let mut lost: Vec<_> = hidden.settings.difference(&winner.settings).collect();
        if winner.has_sizing_file {
            lost.extend(hidden.sized_settings.difference(&winner.sized_settings));
        }

        let causes = &self.consequences.causes;
        let cause = causes
            .get(&winner.config.name)
            .or(causes.get(&hidden.config.name));
        let Some(cause) = cause.and_then(|causes| causes.first()).cloned() else {
            return;
        };
        if lost.is_empty() {
            return;
        }

        let problem = format!(
            "in pool {pool_name}, {} hides {}, so these settings are lost: {}",
            winner.label,
            hidden.label,
            inline_listing(&lost, MAX_LISTED_SETTINGS)
        );
        let remedy = "on OpenShift only one KubeletConfig counts in a pool; put all settings in the \
                      newest one that selects it";
        self.warn(&cause, &problem, remedy);
    }
}

/// The layers of a pool, in merge order.
fn layers_of<'a>(pool: &'a Pool, snapshot: &'a Snapshot, version: Version) -> Vec<Layer<'a>> {
    let mut layers = Vec::new();
    for source in snapshot.sources_of(pool) {
        let Some(config) = snapshot.machine_config(source.name()) else {
            continue;
        };
        let mut layer = Layer {
            config,
            label: config.label(),
            is_from_kubelet_config: false,
            settings: BTreeSet::new(),
            sized_settings: BTreeSet::new(),
            has_sizing_file: snapshot.file_in(&config.name, NODE_SIZING_FILE).is_some(),
        };

        if let Some((Kind::KubeletConfig, name)) = generator_key(config) {
            layer.label = format!("{}/{name}", Kind::KubeletConfig);
            layer.is_from_kubelet_config = true;
            layer.read_settings(&name, snapshot, version);
        } else if configuration_in(snapshot, &config.name).is_none() {
            continue;
        }
        layers.push(layer);
    }
    layers
}

impl Layer<'_> {
    /// If a dump lacks the KubeletConfig, its settings are where its file differs from the base.
    fn read_settings(&mut self, name: &str, snapshot: &Snapshot, version: Version) {
        if let Some(object) = snapshot.manifests.get(Kind::KubeletConfig, name) {
            let spec = normalized_spec(object);
            self.sized_settings = kubelet::sized_settings(&spec, version)
                .into_iter()
                .collect();
            self.settings = settings_differing_from(&spec["kubeletConfig"], &Value::Null);
            self.settings
                .retain(|path| !self.sized_settings.contains(path));
            if !spec["tlsSecurityProfile"].is_null() {
                self.settings.insert("tlsSecurityProfile".to_owned());
            }
        } else if let Some(configuration) = configuration_in(snapshot, &self.config.name)
            && let Some(base) = Base::of_pool(snapshot, role_of(self.config))
        {
            self.settings = settings_differing_from(&configuration, &base.configuration);
        }
    }
}
