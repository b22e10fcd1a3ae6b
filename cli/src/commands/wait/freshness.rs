//! Compares the MachineConfigs of a NodeConfig with what the controller would generate now.
//!
//! A value that the account may not read is taken to be unchanged.

use std::collections::BTreeSet;

use mco_crds::{DataKeyReference, MachineConfigSpec};
use mco_manifests::{Kind, Object};
use mco_render::node_config::{EncryptedValue, MissingData, ReferencedData, SecretFile, generate};
use serde::Deserialize;

use crate::snapshot::{Snapshot, kept_copy_of, references_of, role_of};

/// The name of a Secret that no longer has the value that one of these MachineConfigs took from it.
pub(super) fn find_changed_secret<'a>(
    snapshot: &'a Snapshot,
    configs: &[&Object],
) -> Option<&'a str> {
    let mut secrets = secrets_in(snapshot, configs).into_iter();
    let changed = secrets.find(|secret| has_changed(snapshot, secret))?;
    Some(&changed.from.name)
}

/// A MachineConfig has only a random version of the value. The controller's copy has its bytes.
fn has_changed(snapshot: &Snapshot, secret: &SecretFile) -> bool {
    if !snapshot.knows_data(&(Kind::Secret, secret.from.name.clone())) {
        return false;
    }
    let Some(bytes) = snapshot.data_bytes(Kind::Secret, &secret.from) else {
        return true;
    };
    snapshot.knows_data(&kept_copy_of(&secret.value))
        && snapshot.kept_bytes(&secret.value) != Some(bytes)
}

fn secrets_in<'a>(snapshot: &'a Snapshot, configs: &[&Object]) -> Vec<&'a SecretFile> {
    let mut secrets = Vec::new();
    for config in configs {
        if let Some(source) = snapshot.source(&config.name)
            && let Some(items) = source.node_items()
        {
            secrets.extend(items.secrets().map(|(_, secret)| secret));
        }
    }
    secrets
}

/// Whether the NodeConfig and its ConfigMaps give anything else than these MachineConfigs.
pub(super) fn generates_other_configs(
    snapshot: &Snapshot,
    node_config: &Object,
    configs: &[&Object],
) -> bool {
    let values = PresentValues {
        snapshot,
        secrets: secrets_in(snapshot, configs),
    };
    let generated = generate(&node_config.name, &node_config.spec(), &values);

    let stored_roles = configs.iter().map(|config| role_of(config).to_owned());
    if BTreeSet::from_iter(stored_roles) != *generated.roles() {
        return true;
    }
    if !can_generate(snapshot, node_config) {
        return false;
    }
    let Some(spec) = generated.spec() else {
        return true;
    };
    configs.iter().any(|config| {
        let stored = MachineConfigSpec::deserialize(config.spec());
        !stored.is_ok_and(|stored| stored == *spec)
    })
}

/// It takes every ConfigMap, and a NodeConfig that has no key of a later version.
fn can_generate(snapshot: &Snapshot, node_config: &Object) -> bool {
    let mut references = references_of(node_config);
    references.retain(|reference| reference.kind == Kind::ConfigMap);
    let mut config_maps = references.iter().map(|reference| reference.data_name());
    config_maps.all(|name| snapshot.knows_data(&name))
        && node_config.check_keys_of_node_config().is_empty()
}

/// The cluster's ConfigMaps, and the values of Secrets that the stored MachineConfigs have.
struct PresentValues<'a> {
    snapshot: &'a Snapshot,
    secrets: Vec<&'a SecretFile>,
}

impl ReferencedData for PresentValues<'_> {
    fn config_map_value(&self, from: &DataKeyReference) -> Result<Vec<u8>, MissingData> {
        let bytes = self.snapshot.data_bytes(Kind::ConfigMap, from);
        bytes.ok_or(MissingData::Key)
    }

    fn secret_value(&self, from: &DataKeyReference) -> Result<EncryptedValue, MissingData> {
        let stored = self.secrets.iter().find(|secret| secret.from == *from);
        Ok(stored.ok_or(MissingData::Key)?.value.clone())
    }
}
