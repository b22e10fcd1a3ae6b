//! Reads all that one look of `wait` looks at.

use std::collections::BTreeSet;

use mco_crds::names::KEPT_SECRET_PREFIX;
use mco_manifests::{Kind, Manifests};

use crate::input::{Connection, Generators, Scope};
use crate::snapshot::{DataName, NodeConfigList, Snapshot, kept_copy_of, references_of};

/// What one look has read from the cluster.
pub(super) struct Observation {
    /// The KubeletConfigs and ContainerRuntimeConfigs, from which MachineConfigs are generated. An
    /// account that may not list them is assumed to have changed none.
    pub(super) generators: Option<Generators>,
    /// This has the NodeConfigs too, with their ConfigMaps and Secrets. If the account may not list
    /// NodeConfigs, those in the user's files stand in for the cluster's.
    pub(super) snapshot: Snapshot,
    /// A line for each thing that the account may not read.
    pub(super) notes: Vec<String>,
}

impl Observation {
    /// Reads the generators and the NodeConfigs, then the MachineConfigs, then the pools and the
    /// nodes. Each kind is made from the one before it, so if all are listed in this order, no result
    /// is older than its inputs. ConfigMaps and Secrets can come last, because their values are compared.
    pub(super) fn read(connection: &Connection, files: &Manifests) -> anyhow::Result<Self> {
        let generators = connection.read_generators()?;
        let mut listed = Manifests::default();
        let node_config_list = connection.list_node_configs(&mut listed)?;
        let mut snapshot = connection.read(Scope::All, &mut Vec::new())?;

        snapshot.node_config_list = node_config_list;
        let node_configs = match node_config_list {
            NodeConfigList::Denied => files,
            NodeConfigList::Read | NodeConfigList::NotInstalled => &listed,
        };
        for node_config in node_configs.of(Kind::NodeConfig) {
            snapshot.put(node_config.clone());
        }

        let data_names = data_in_use(&snapshot);
        connection.read_data(data_names.clone(), &mut snapshot)?;
        Ok(Self {
            generators,
            notes: describe_unread(&snapshot, &data_names),
            snapshot,
        })
    }
}

/// What the NodeConfigs refer to, and the controller's copies of the secrets that it has passed on.
fn data_in_use(snapshot: &Snapshot) -> BTreeSet<DataName> {
    let mut names = BTreeSet::new();
    for node_config in snapshot.manifests.of(Kind::NodeConfig) {
        for reference in references_of(node_config) {
            names.insert(reference.data_name());
        }
    }
    for items in snapshot.sources().filter_map(|source| source.node_items()) {
        for (_, secret) in items.secrets() {
            names.insert((Kind::Secret, secret.from.name.clone()));
            names.insert(kept_copy_of(&secret.value));
        }
    }
    names
}

fn describe_unread(snapshot: &Snapshot, data_names: &BTreeSet<DataName>) -> Vec<String> {
    let mut denied = BTreeSet::new();
    let has_node_configs = snapshot
        .sources()
        .any(|source| source.node_config().is_some());
    if has_node_configs && snapshot.node_config_list == NodeConfigList::Denied {
        denied.insert("list nodeconfigs".to_owned());
    }
    for (kind, name) in data_names.iter().filter(|name| !snapshot.knows_data(name)) {
        if name.starts_with(KEPT_SECRET_PREFIX) {
            denied.insert(format!("get the Secrets {KEPT_SECRET_PREFIX}*"));
        } else {
            denied.insert(format!("get {kind} {name}"));
        }
    }

    let mut notes = Vec::new();
    for action in denied {
        notes.push(format!(
            "note: this account may not {action}, so a very recent change may be missed"
        ));
    }
    notes
}
