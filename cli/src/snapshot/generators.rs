//! Finds what the generators of a snapshot have generated, and whether any are missing.

use mco_manifests::{Kind, Object};

use super::generated::{GeneratorList, generator_key};
use super::objects::Snapshot;

impl Snapshot {
    /// The MachineConfigs that were generated from this object.
    pub(crate) fn configs_generated_from(&self, generator: &Object) -> Vec<&Object> {
        if generator.kind == Kind::NodeConfig {
            return self.configs_of_node_config(&generator.name);
        }
        let key = generator.key();
        let names = self.generated_names.get(&key);
        let configs = names.filter_map(|name| self.machine_config(name));
        // A config may have been removed since, and its name given to another generator's.
        configs
            .filter(|config| generator_key(config).as_ref() == Some(&key))
            .collect()
    }

    /// Whether the cluster is known to have generators that were not read.
    pub(crate) fn lacks_generators(&self) -> bool {
        let mut keys = self
            .manifests
            .of(Kind::MachineConfig)
            .filter_map(generator_key);
        self.generator_list == GeneratorList::Denied
            || keys.any(|key| !self.manifests.objects.contains_key(&key))
    }
}
