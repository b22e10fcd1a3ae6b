//! Finds the objects, and their files, that cause each change in a pool.

use std::collections::BTreeMap;

use mco_manifests::{Kind, Object};
use mco_render::plan::Plan;
use mco_render::{Description, FieldPath, HostConfig, Item, Provenance, Setter};

use crate::change::Change;
use crate::output::changes::Cause;
use crate::snapshot::{Pool, Snapshot, references_of};

/// An object that causes a change to an item, and the field in which it does.
struct Blame<'a> {
    item: &'a Item,
    object: &'a Object,
    field: FieldPath,
}

/// One side of a pool's change.
struct Side<'a> {
    snapshot: &'a Snapshot,
    provenance: Provenance,
    /// What each MachineConfig means by itself, for those that have been asked about.
    meanings: BTreeMap<String, Option<HostConfig>>,
}

impl<'a> Side<'a> {
    fn new(snapshot: &'a Snapshot, pool: Option<&Pool>) -> Self {
        Self {
            snapshot,
            provenance: pool
                .map(|pool| snapshot.provenance(pool))
                .unwrap_or_default(),
            meanings: BTreeMap::new(),
        }
    }

    /// The MachineConfigs that have a say in the item.
    fn effective_setters(&self, item: &Item) -> Vec<Setter> {
        let mut setters = self.provenance.setters(item).to_vec();
        setters.retain(|setter| !setter.is_overridden());
        setters
    }

    /// What one MachineConfig says about the item, if the pool selects it.
    fn statement(&mut self, config: &str, item: &Item) -> Option<Description> {
        self.provenance
            .setters(item)
            .iter()
            .find(|setter| setter.config == config)?;
        let meaning = self.meanings.entry(config.to_owned());
        let meaning = meaning.or_insert_with(|| self.snapshot.host_config(config));
        let mut description = meaning.as_ref()?.describe(item).unwrap_or_default();
        // An argument's place in one MachineConfig moves with the others there.
        description.attributes.remove("position");
        Some(description)
    }
}

/// `pool_before` is the pool whose config the plan starts from. For a new pool, that is `worker`.
pub(super) fn find_causes(
    change: &Change,
    pool_before: Option<&Pool>,
    pool: &Pool,
    plan: &Plan,
) -> BTreeMap<Item, Vec<Cause>> {
    let mut old = Side::new(change.before, pool_before);
    let mut new = Side::new(&change.after, Some(pool));

    let mut blames = Vec::new();
    for item in plan.changes().iter().map(|change| &change.item) {
        for effect in &change.consequences.effects {
            if effect.pool == pool.name() && effect.item == *item {
                let object = &effect.cause;
                blames.push(Blame {
                    item,
                    object,
                    field: FieldPath::default(),
                });
            }
        }
        for suspect in suspects(change, item, &mut old, &mut new) {
            blames.extend(blame(change, pool, item, suspect));
        }
    }
    into_causes(change, &blames)
}

/// A MachineConfig that may have changed an item.
struct Suspect {
    config: String,
    /// Where it sets the item now. The path is empty if it no longer does.
    field: FieldPath,
}

fn suspects(change: &Change, item: &Item, old: &mut Side, new: &mut Side) -> Vec<Suspect> {
    let mut suspects = Vec::new();
    for setter in new.effective_setters(item) {
        suspects.push(Suspect {
            config: setter.config,
            field: setter.field,
        });
    }
    for setter in old.effective_setters(item) {
        if !suspects
            .iter()
            .any(|suspect| suspect.config == setter.config)
        {
            suspects.push(Suspect {
                config: setter.config,
                field: FieldPath::default(),
            });
        }
    }

    let says_otherwise = |suspect: &mut Suspect| {
        old.statement(&suspect.config, item) != new.statement(&suspect.config, item)
    };
    let differing: Vec<_> = suspects.extract_if(.., says_otherwise).collect();
    if !differing.is_empty() {
        return differing;
    }

    // The item is only spelled or ordered another way, which any edited MachineConfig can do.
    suspects.retain(|suspect| {
        change.before.source(&suspect.config) != change.after.source(&suspect.config)
    });
    suspects
}

fn blame<'a>(change: &'a Change, pool: &Pool, item: &'a Item, suspect: Suspect) -> Vec<Blame<'a>> {
    let as_a_whole = |object| Blame {
        item,
        object,
        field: FieldPath::default(),
    };
    if let Some(generators) = change.consequences.causes.get(&suspect.config) {
        let node_config = generators
            .iter()
            .find(|object| object.kind == Kind::NodeConfig);
        return match node_config {
            Some(object) => blame_node_config(
                Blame {
                    item,
                    object,
                    field: suspect.field,
                },
                generators,
            ),
            None => generators.iter().map(as_a_whole).collect(),
        };
    }
    if let Some(object) = change.edited(Kind::MachineConfig, &suspect.config) {
        return vec![Blame {
            item,
            object,
            field: suspect.field,
        }];
    }

    // The MachineConfig is the same, so the pool has begun or ceased to select it.
    let config = change.before.written_object(&suspect.config);
    let edited_pool = change.edited(Kind::MachineConfigPool, pool.name());
    config
        .into_iter()
        .chain(edited_pool)
        .map(as_a_whole)
        .collect()
}

/// Adds those of the `edited` ConfigMaps and Secrets from which the NodeConfig takes the item.
fn blame_node_config<'a>(of_node_config: Blame<'a>, edited: &'a [Object]) -> Vec<Blame<'a>> {
    let item = of_node_config.item;
    let references = references_of(of_node_config.object);
    let mut blames = vec![of_node_config];
    for object in edited {
        if references
            .iter()
            .any(|reference| reference.item == *item && reference.is_to(object))
        {
            blames.push(Blame {
                item,
                object,
                field: FieldPath::default(),
            });
        }
    }
    blames
}

fn into_causes(change: &Change, blames: &[Blame]) -> BTreeMap<Item, Vec<Cause>> {
    let lines = Object::lines(blames.iter().map(|blame| (blame.object, &blame.field)));

    let mut causes = BTreeMap::<Item, Vec<Cause>>::new();
    for (blame, line) in blames.iter().zip(lines) {
        // The file of any other object is the dump, which is not what a reviewer looks for.
        let is_from_user = change
            .edited(blame.object.kind, &blame.object.name)
            .is_some();
        let cause = Cause {
            object: blame.object.label(),
            file: blame
                .object
                .file()
                .filter(|_| is_from_user)
                .map(str::to_owned),
            line: line.filter(|_| is_from_user),
        };
        let of_item = causes.entry(blame.item.clone()).or_default();
        if !of_item.iter().any(|known| known.object == cause.object) {
            of_item.push(cause);
        }
    }
    causes
}
