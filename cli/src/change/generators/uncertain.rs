//! Finds the changes whose outcome depends on timing, or on generators that were not read.

use mco_manifests::{Kind, Object};

use crate::change::reaction::Reaction;
use crate::change::request::Edit;
use crate::snapshot::{GeneratorList, generator_key, role_of};

/// A MachineConfig that the change creates for a ContainerRuntimeConfig.
struct NewRuntimeConfig<'a> {
    config: &'a Object,
    generator: &'a Object,
}

impl Reaction<'_> {
    /// Of two ContainerRuntimeConfigs that set one thing, the one that our controller sees last wins.
    /// It sees them in the order of the files, or in the order of their names if it sees both at once.
    pub(super) fn mark_runtime_configs_that_race(&mut self) {
        if self.after.is_openshift() || !self.after.origin.is_cluster() {
            return;
        }
        let mut new_configs = Vec::new();
        for generator in self.after.manifests.of(Kind::ContainerRuntimeConfig) {
            for config in self.after.configs_generated_from(generator) {
                let old = self.before.machine_config(&config.name);
                if old.is_none_or(|old| generator_key(old) != Some(generator.key())) {
                    new_configs.push(NewRuntimeConfig { config, generator });
                }
            }
        }

        for (index, first_by_name) in new_configs.iter().enumerate() {
            for other in &new_configs[index + 1..] {
                let wins_by_files = first_by_name.config.name > other.config.name;
                if wins_by_files && first_by_name.contradicts(other) {
                    let reason = format!(
                        "it contradicts {}, and which of the two wins depends on timing",
                        other.generator.label()
                    );
                    let remedy = "merge them, or list them in the order of their names";
                    self.consequences
                        .mark_not_previewed(first_by_name.generator, &reason, remedy);
                }
            }
        }
    }

    /// A pool's labels decide which generators it gets, so they must all be known.
    pub(super) fn mark_pools_that_unknown_generators_may_select(&mut self) {
        for edit in self.edits_of(Kind::MachineConfigPool) {
            let labels_of = |pool: &Option<Object>| pool.as_ref()?.metadata().labels;
            if edit.new.is_none() || labels_of(&edit.old) == labels_of(&edit.new) {
                continue;
            }
            if self.before.lacks_generators() || self.may_be_for_undumped_generator(edit) {
                self.consequences.mark_not_previewed(
                    &edit.manifest,
                    "its labels change, and the objects that may select it by those were not read",
                    "add kubeletconfigs and containerruntimeconfigs to the dump, or to your \
                     rights; a cluster that has none is not affected",
                );
            }
        }
    }

    /// A generator that waits for a pool to get a label leaves no trace in the MachineConfigs. So
    /// one may be missing from the dump, unless the change brings a generator that explains the label.
    fn may_be_for_undumped_generator(&self, pool: &Edit) -> bool {
        let is_explained = self
            .consequences
            .regenerated_roles
            .contains(&pool.manifest.name);
        self.before.generator_list == GeneratorList::PerhapsNotDumped
            && pool.old.is_some()
            && !is_explained
    }
}

impl NewRuntimeConfig<'_> {
    fn contradicts(&self, other: &Self) -> bool {
        let settings = &self.generator.spec()["containerRuntimeConfig"];
        let other_settings = &other.generator.spec()["containerRuntimeConfig"];
        let mut fields = settings.as_object().into_iter().flatten();
        role_of(self.config) == role_of(other.config)
            && fields.any(|(name, value)| other_settings.get(name).is_some_and(|set| set != value))
    }
}
