//! Decides the MachineConfigs of KubeletConfigs and ContainerRuntimeConfigs.

mod origin;
mod status;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use mco_common::Stored;
use mco_crds::names::{MASTER, annotation, label};
use mco_render::Source;
use mco_rollout::Record;
use serde_json::json;

use self::origin::{Origin, number, stem};
pub(super) use self::status::status;
use super::gate::Open;
use super::own::{Own, Slot};
use crate::generators::{Generator, Kind, Output};
use crate::observe::{CachedConfig, ClusterSnapshot};

type StoredConfig = Arc<Stored<CachedConfig>>;

pub(super) struct Generation<'a> {
    pub(super) generators: &'a [Arc<Stored<Generator>>],
    pub(super) view: &'a ClusterSnapshot,
    /// By pool.
    pub(super) records: &'a BTreeMap<String, Record>,
    pub(super) kubelet_config_dir: &'a str,
}

#[derive(Default)]
pub(super) struct Decision {
    pub(super) configs: Vec<(Slot, Own)>,
    /// Generated MachineConfigs that nothing asks for any more.
    pub(super) obsolete: Vec<StoredConfig>,
    /// For each generator in turn: why it has failed, or else the names of its MachineConfigs.
    pub(super) outcomes: Vec<Result<Vec<String>, String>>,
    /// By pool, the ContainerRuntimeConfig behind each name.
    pub(super) runtime_configs: BTreeMap<String, BTreeMap<String, String>>,
}

/// The generated MachineConfigs in the cluster, by what they came from.
struct Existing<'a> {
    /// For each generator in turn.
    of_generator: Vec<Vec<&'a StoredConfig>>,
    /// Those whose generator is gone.
    orphans: Vec<&'a StoredConfig>,
}

/// What is out of date while the version gate is closed, and so cannot be mended.
#[derive(Default)]
pub(super) struct Gaps {
    /// The roles that lack the MachineConfig of some generator.
    pub(super) roles: BTreeSet<String>,
    /// Generated MachineConfigs that only a finalizer keeps.
    pub(super) lingering: BTreeSet<String>,
}

impl Generation<'_> {
    pub(super) fn decide(&self, open: &Open) -> Decision {
        let existing = self.existing(Some(open.version()));
        let mut decision = Decision::default();
        for (generator, own) in self.generators.iter().zip(existing.of_generator) {
            let outcome = self.decide_one(open, generator, own, &mut decision);
            decision.outcomes.push(outcome);
        }
        decision
            .obsolete
            .extend(existing.orphans.into_iter().cloned());
        decision
    }

    pub(super) fn gaps(&self) -> Gaps {
        let existing = self.existing(None);
        let mut gaps = Gaps::default();
        for (generator, own) in self.generators.iter().zip(&existing.of_generator) {
            let has_config = |role: &&str| own.iter().any(|config| Slot::of(config).role == *role);
            gaps.roles.extend(
                self.selected_pools(generator)
                    .filter(|role| !has_config(role))
                    .map(str::to_owned),
            );
            for config in own {
                if config.is_being_deleted() && self.has_left_its_pool(generator, config) {
                    gaps.lingering.insert(config.name().to_owned());
                }
            }
        }
        let lingering = existing
            .orphans
            .iter()
            .filter(|config| config.is_being_deleted());
        gaps.lingering
            .extend(lingering.map(|config| config.name().to_owned()));
        gaps
    }

    fn existing(&self, own_version: Option<&str>) -> Existing<'_> {
        let mut existing = Existing {
            of_generator: vec![Vec::new(); self.generators.len()],
            orphans: Vec::new(),
        };
        let mut unmarked = Vec::new();
        for config in self.view.configs.values() {
            let Some(origin) = Origin::of_config(config) else {
                unmarked.extend(has_generated_name(config).then_some(config));
                continue;
            };
            match self
                .generators
                .iter()
                .position(|generator| origin.is(generator))
            {
                Some(index) => existing.of_generator[index].push(config),
                None => existing.orphans.push(config),
            }
        }
        // A backup of an earlier release comes back without owners, and only the contents tell whose it is.
        for config in unmarked {
            let version = config.source().and_then(Source::generated_by);
            let lacks_it = |index: &usize| {
                let role = Slot::of(config).role;
                existing.of_generator[*index]
                    .iter()
                    .all(|own| Slot::of(own).role != role)
            };
            let mut makers = (0..self.generators.len())
                .filter(|index| self.makes(&self.generators[*index], config));
            match makers.clone().find(lacks_it).or_else(|| makers.next()) {
                Some(index) => existing.of_generator[index].push(config),
                None if version == own_version => existing.orphans.push(config),
                None => {}
            }
        }
        existing
    }

    /// Whether a generator's output is exactly this config's spec.
    fn makes(&self, generator: &Stored<Generator>, config: &CachedConfig) -> bool {
        let Ok(output) = &generator.output else {
            return false;
        };
        let mut spec = mco_crds::MachineConfigSpec::default();
        spec.config = Some(self.ignition(generator.name(), output));
        config.source() == Some(&Source::read(&config.metadata, &json!(spec)))
    }

    fn decide_one(
        &self,
        open: &Open,
        generator: &Stored<Generator>,
        mut existing: Vec<&StoredConfig>,
        decision: &mut Decision,
    ) -> Result<Vec<String>, String> {
        let mut slots = Vec::new();
        for role in self.selected_pools(generator) {
            let slot = match existing
                .iter()
                .position(|config| Slot::of(config).role == role)
            {
                Some(place) => Slot::of(existing.remove(place)),
                None => self.new_slot(generator, role, &decision.configs),
            };
            slots.push(slot);
        }
        // A pool that is being replaced will want its config back, and other pools may inherit it meanwhile.
        existing.retain(|config| !self.is_pool_expected_back(&Slot::of(config).role));
        let left = existing.extract_if(.., |config| self.has_left_its_pool(generator, config));
        decision.obsolete.extend(left.cloned());

        let checked = self.check(generator, &slots);
        if generator.kind == Kind::Runtime {
            for slot in slots
                .iter()
                .filter(|slot| checked.is_ok() || self.view.configs.contains_key(&slot.name))
            {
                let of_pool = decision
                    .runtime_configs
                    .entry(slot.role.clone())
                    .or_default();
                of_pool.insert(slot.name.clone(), generator.name().to_owned());
            }
        }
        match checked {
            Ok(output) => {
                let names = slots.iter().map(|slot| slot.name.clone()).collect();
                decision.obsolete.extend(existing.into_iter().cloned());
                for slot in slots {
                    let own = self.fill(open, &slot, generator, output);
                    decision.configs.push((slot, own));
                }
                Ok(names)
            }
            // A mistake takes nothing off any node: the pools that it names, or once reached, hold their targets.
            Err(problem) => {
                let problem_there =
                    format!("{} {}: {problem}", generator.kind.name(), generator.name());
                for slot in slots
                    .into_iter()
                    .chain(existing.iter().map(|config| Slot::of(config)))
                {
                    let own =
                        Own::Faulty(slot.faulty(&problem_there, "mend or delete that object"));
                    decision.configs.push((slot, own));
                }
                Err(problem)
            }
        }
    }

    fn fill(
        &self,
        open: &Open,
        slot: &Slot,
        generator: &Stored<Generator>,
        output: &Output,
    ) -> Own {
        let origin = json!(Origin::of_generator(generator)).to_string();
        let annotations = BTreeMap::from([(annotation::GENERATED_FROM.to_owned(), origin)]);
        let stored = self
            .view
            .configs
            .get(&slot.name)
            .map(|config| config.value());
        slot.fill(
            self.ignition(generator.name(), output),
            generator.as_owner.clone(),
            annotations,
            open,
            stored,
        )
    }

    fn selected_pools<'a>(&'a self, generator: &'a Generator) -> impl Iterator<Item = &'a str> {
        let selected = self.view.pools.iter().filter(|(_, pool)| {
            generator
                .pools
                .as_ref()
                .is_ok_and(|selector| selector.matches(|key| pool.label(key)))
        });
        selected.map(|(name, _)| name.as_str())
    }

    fn is_pool_expected_back(&self, pool: &str) -> bool {
        !self.view.pools.contains_key(pool) && self.view.backups.contains_key(pool)
    }

    /// Whether the generator's selector is unchanged, and the pool has lost the label that it selected.
    fn has_left_its_pool(
        &self,
        generator: &Stored<Generator>,
        config: &Stored<CachedConfig>,
    ) -> bool {
        let role = Slot::of(config).role;
        let is_unchanged = generator.pools.is_ok()
            && Origin::of_config(config) == Some(Origin::of_generator(generator));
        is_unchanged && self.selected_pools(generator).all(|pool| pool != role)
    }

    /// The name that the pool's record has for this generator. Otherwise a number after all that the pool
    /// has, so that a newer object wins.
    fn new_slot(&self, generator: &Stored<Generator>, role: &str, decided: &[(Slot, Own)]) -> Slot {
        let remembered = self
            .records
            .get(role)
            .into_iter()
            .flat_map(|record| &record.runtime_configs);
        let taken = || {
            self.view
                .configs
                .keys()
                .chain(decided.iter().map(|(slot, _)| &slot.name))
        };
        for (name, source) in remembered.clone() {
            if generator.kind == Kind::Runtime
                && source == generator.name()
                && !taken().any(|other| other == name)
            {
                return Slot {
                    name: name.clone(),
                    role: role.into(),
                };
            }
        }
        let stem = stem(generator.kind, role);
        let names = taken().chain(remembered.map(|(name, _)| name));
        let name = match names.filter_map(|name| number(name, &stem)).max() {
            Some(highest) => format!("{stem}-{}", u64::from(highest) + 1),
            None => stem,
        };
        Slot {
            name,
            role: role.into(),
        }
    }

    fn check<'a>(&self, generator: &'a Generator, slots: &[Slot]) -> Result<&'a Output, String> {
        generator.pools.as_ref()?;
        let output = generator.output.as_ref()?;
        if slots.is_empty() {
            return Err(format!(
                "could not find any MachineConfigPool set for {}; in spec.machineConfigPoolSelector, match a label of \
                 a pool, such as {}worker: \"\"",
                generator.kind.name(),
                label::POOL_PREFIX,
            ));
        }
        for Slot { name, role } in slots {
            let selector = self
                .view
                .pools
                .get(role)
                .and_then(|pool| pool.spec.configs.as_ref().ok());
            if selector.is_some_and(|selector| {
                !selector.matches(|key| (key == label::ROLE).then_some(role))
            }) {
                return Err(format!(
                    "pool {role} does not select the role {role}; add that to its spec.machineConfigSelector"
                ));
            }
            if output.stops_static_pods && role == MASTER {
                return Err("KubeletConfiguration: staticPodPath is not allowed to be empty on the control plane; \
                            remove it, or do not select pool master"
                    .into());
            }
            // These write the same paths, and -10 would sort before -2.
            if generator.kind == Kind::Runtime && number(name, &stem(Kind::Runtime, role)) > Some(9)
            {
                return Err(format!(
                    "max number of supported ctrcfgs (10) has been reached in pool {role}; merge some"
                ));
            }
        }
        Ok(output)
    }

    fn ignition(&self, name: &str, output: &Output) -> serde_json::Value {
        let dropin = output
            .kubelet_dropin
            .clone()
            .map(|text| (format!("{}/50-{name}.conf", self.kubelet_config_dir), text));
        let file = |(path, text): &(String, String)| json!({"path": path, "mode": 0o644, "contents": {"source": mco_render::data_url(text.as_bytes())}});
        let files: Vec<_> = dropin.iter().chain(&output.files).map(file).collect();
        json!({"ignition": {"version": "3.5.0"}, "storage": {"files": files}})
    }
}

/// Whether some controller generated it, under a name that we would give.
fn has_generated_name(config: &Stored<CachedConfig>) -> bool {
    if config.source().and_then(Source::generated_by).is_none() {
        return false;
    }
    let role = Slot::of(config).role;
    [Kind::Kubelet, Kind::Runtime]
        .iter()
        .any(|kind| number(config.name(), &stem(*kind, &role)).is_some())
}
