//! Decides the MachineConfigs of KubeletConfigs and ContainerRuntimeConfigs, and what their status says.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use mco_common::{Snapshot, Stored};
use mco_crds::names::{MASTER, label};
use mco_crds::{Condition, GeneratorStatus};
use serde_json::json;

use super::gate::Open;
use super::own::{Own, Slot};
use crate::generators::{Generator, Kind, Output};
use crate::observe::{Config, Pool};

pub(super) struct Facts<'a> {
    pub(super) open: &'a Open,
    pub(super) generators: &'a [Arc<Stored<Generator>>],
    pub(super) pools: &'a Snapshot<Pool>,
    pub(super) configs: &'a Snapshot<Config>,
    pub(super) kubelet_config_dir: &'a str,
}

#[derive(Default)]
pub(super) struct Decision {
    pub(super) configs: Vec<(Slot, Own)>,
    /// Generated MachineConfigs that nothing asks for any more.
    pub(super) obsolete: Vec<Arc<Stored<Config>>>,
    /// For each generator in turn: why it has failed, or else the names of its MachineConfigs.
    pub(super) outcomes: Vec<Result<Vec<String>, String>>,
}

impl Facts<'_> {
    pub(super) fn decide(&self) -> Decision {
        let mut owned = BTreeMap::<_, Vec<_>>::new();
        for config in self
            .configs
            .values()
            .filter(|config| config.source().is_some())
        {
            let mut owners = config.metadata.owner_references.iter().flatten();
            if let Some(owner) = owners.find(|owner| {
                [Kind::Kubelet, Kind::Runtime]
                    .map(Kind::name)
                    .contains(&&*owner.kind)
            }) {
                owned
                    .entry((&*owner.kind, &*owner.name))
                    .or_default()
                    .push(config);
            }
        }
        let mut decision = Decision::default();
        for generator in self.generators {
            let existing = owned
                .remove(&(generator.kind.name(), generator.name()))
                .unwrap_or_default();
            let outcome = self.decide_one(generator, existing, &mut decision);
            decision.outcomes.push(outcome);
        }
        decision
            .obsolete
            .extend(owned.into_values().flatten().cloned());
        decision
    }

    fn decide_one(
        &self,
        generator: &Stored<Generator>,
        mut existing: Vec<&Arc<Stored<Config>>>,
        decision: &mut Decision,
    ) -> Result<Vec<String>, String> {
        let selects = |pool: &Pool| {
            generator
                .pools
                .as_ref()
                .is_ok_and(|pools| pools.matches(|key| pool.label(key)))
        };
        let mut slots = Vec::new();
        for (role, _) in self.pools.iter().filter(|(_, pool)| selects(pool)) {
            slots.push(
                match existing
                    .iter()
                    .position(|config| Slot::of(config).role == *role)
                {
                    Some(place) => Slot::of(existing.remove(place)),
                    None => self.new_slot(generator.kind, role, &decision.configs),
                },
            );
        }
        match self.check(generator, &slots) {
            Ok(output) => {
                let config = self.ignition(generator.name(), output);
                let names = slots.iter().map(|slot| slot.name.clone()).collect();
                decision.obsolete.extend(existing.into_iter().cloned());
                decision.configs.extend(slots.into_iter().map(|slot| {
                    let stored = self.configs.get(&slot.name).map(|config| &***config);
                    let own = slot.fill(
                        config.clone(),
                        generator.as_owner.clone(),
                        self.open,
                        stored,
                    );
                    (slot, own)
                }));
                Ok(names)
            }
            // A mistake takes nothing off any node: the pools that it names, or once reached, hold their targets.
            Err(problem) => {
                let problem_there =
                    format!("{} {}: {problem}", generator.kind.name(), generator.name());
                decision.configs.extend(
                    slots
                        .into_iter()
                        .chain(existing.iter().map(|config| Slot::of(config)))
                        .map(|slot| {
                            let own = Own::Faulty(
                                slot.faulty(&problem_there, "mend or delete that object"),
                            );
                            (slot, own)
                        }),
                );
                Err(problem)
            }
        }
    }

    /// Numbered after all that the pool has, so that a newer object wins.
    fn new_slot(&self, kind: Kind, role: &str, decided: &[(Slot, Own)]) -> Slot {
        let stem = stem(kind, role);
        let names = self
            .configs
            .keys()
            .chain(decided.iter().map(|(slot, _)| &slot.name));
        let highest = names.filter_map(|name| number(name, &stem)).max();
        Slot {
            name: highest.map_or_else(
                || stem.clone(),
                |number| format!("{stem}-{}", u64::from(number) + 1),
            ),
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

fn stem(kind: Kind, role: &str) -> String {
    format!(
        "99-{role}-generated-{}",
        if kind == Kind::Kubelet {
            "kubelet"
        } else {
            "containerruntime"
        }
    )
}

fn number(name: &str, stem: &str) -> Option<u32> {
    match name.strip_prefix(stem)? {
        "" => Some(0),
        suffix => suffix.strip_prefix('-')?.parse().ok(),
    }
}

/// A KubeletConfig keeps its last three outcomes as `Accepted`. Both kinds end in `Success` or `Failure`.
pub(super) fn status(
    generator: &Generator,
    failure: Option<&str>,
    now: Timestamp,
) -> GeneratorStatus {
    let message = failure.map_or_else(|| "Success".into(), |problem| format!("Error: {problem}"));
    let mut status = generator.status.clone();
    status.observed_generation = generator.metadata.generation.unwrap_or_default();
    if status
        .conditions
        .last()
        .is_some_and(|last| last.message == message)
    {
        return status;
    }
    let stamped = |type_, holds| Condition::new(type_, holds).message(&message).at(now);
    if generator.kind == Kind::Kubelet {
        status
            .conditions
            .retain(|condition| condition.type_ == "Accepted");
        status
            .conditions
            .push(stamped("Accepted", failure.is_none()));
    }
    status
        .conditions
        .drain(..status.conditions.len().saturating_sub(3));
    status.conditions.push(stamped(
        if failure.is_none() {
            "Success"
        } else {
            "Failure"
        },
        true,
    ));
    status
}
