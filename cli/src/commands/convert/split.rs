//! Decides which items of one MachineConfig move to a NodeConfig, and which stay.

use std::collections::{BTreeMap, BTreeSet};

use mco_crds::NodeConfigSpec;
use mco_crds::names::label::ROLE;
use mco_crds::text::inline_listing;
use mco_manifests::{Kind, Object, Problem};
use mco_render::node_config::roles_of;
use mco_render::plan::DisruptionPolicy;
use mco_render::{HostConfig, Item, Provenance, Severity, Source};
use serde_json::{Value, json};

use super::actions::ItemActions;
use super::entries::{file_entry, unit_entry};
use super::manifests::{Manifest, remaining_spec};
use crate::output::changes::setter_name;
use crate::snapshot::{Snapshot, role_of};

/// Deployment tools put labels with these beginnings on all objects, so no pool selects by them.
const LABELS_OF_TOOLS: [&str; 5] = [
    "app.kubernetes.io/",
    "argocd.argoproj.io/",
    "helm.sh/",
    "helm.toolkit.fluxcd.io/",
    "kustomize.toolkit.fluxcd.io/",
];
const MAX_LISTED_ITEMS: usize = 10;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum KernelArguments {
    Move,
    Stay,
}

/// What takes the place of one MachineConfig.
pub(super) struct Conversion {
    pub(super) original: Object,
    pub(super) node_config: Option<Manifest<NodeConfigSpec>>,
    pub(super) remainder: Option<Manifest<Value>>,
    pub(super) notes: Vec<Problem>,
}

pub(super) struct Converter<'a> {
    snapshot: &'a Snapshot,
    policy: &'a DisruptionPolicy,
    /// Who sets what, in each pool.
    provenances: Vec<Provenance>,
}

/// The items that stay, by the reason for which they do.
#[derive(Default)]
struct Staying(BTreeMap<String, Vec<String>>);

impl Staying {
    fn add(&mut self, item: impl ToString, reason: impl Into<String>) {
        self.0
            .entry(reason.into())
            .or_default()
            .push(item.to_string());
    }
}

impl<'a> Converter<'a> {
    pub(super) fn new(snapshot: &'a Snapshot, policy: &'a DisruptionPolicy) -> Self {
        let provenances = snapshot
            .pools()
            .map(|pool| snapshot.provenance(&pool))
            .collect();
        Self {
            snapshot,
            policy,
            provenances,
        }
    }

    pub(super) fn convert(
        &self,
        original: &Object,
        kernel_arguments: KernelArguments,
    ) -> Conversion {
        let mut moved = NodeConfigSpec::default();
        let mut staying = Staying::default();
        if let Some(source) = self.snapshot.source(&original.name)
            && let Some(config) = self.snapshot.host_config(&original.name)
        {
            match self.obstacle_to_all(original, source) {
                Some(obstacle) => staying.add("all of it", obstacle),
                None => moved = self.move_items(source, &config, kernel_arguments, &mut staying),
            }
        }

        let spec = remaining_spec(original, &moved);
        let has_moved = moved != NodeConfigSpec::default();
        if !has_moved && staying.0.is_empty() {
            staying.add("all of it", "it sets nothing");
        }
        let remaining = HostConfig::read(&original.name, &spec);
        let is_replaced =
            has_moved && remaining.is_ok_and(|config| config == HostConfig::default());
        moved.pools = vec![role_of(original).to_owned()];

        let mut notes = notes_on_staying(original, &staying);
        if is_replaced {
            let remedy = format!(
                "apply that, and then run: kubectl delete mc {}",
                original.name
            );
            notes.push(original.problem(
                Severity::Warning,
                &[],
                "its NodeConfig replaces all of it",
                &remedy,
            ));
        }
        Conversion {
            original: original.clone(),
            node_config: has_moved
                .then(|| Manifest::in_place_of(original, Kind::NodeConfig, moved)),
            remainder: (!is_replaced)
                .then(|| Manifest::in_place_of(original, Kind::MachineConfig, spec)),
            notes,
        }
    }

    /// Why no NodeConfig can take the place of this MachineConfig, if none can.
    fn obstacle_to_all(&self, original: &Object, source: &Source) -> Option<String> {
        let role = role_of(original);
        let is_valid_name = |name: &str| !roles_of(&json!({"pools": [name]})).is_empty();
        if !is_valid_name(role) {
            return Some(
                "a NodeConfig reaches pools only by a role, and its labels give none".to_owned(),
            );
        }
        let labels = original.metadata().labels.unwrap_or_default();
        let is_of_tool = |key: &str| LABELS_OF_TOOLS.iter().any(|start| key.starts_with(start));
        if let Some(key) = labels.keys().find(|key| *key != ROLE && !is_of_tool(key)) {
            return Some(format!(
                "a pool may select it by the label {key}, which is no role"
            ));
        }
        if let Some(pool) = self
            .snapshot
            .pools()
            .find(|pool| pool.selects(source) != pool.selects_role(role))
        {
            return Some(format!(
                "pool {} does not go by its role alone",
                pool.name()
            ));
        }
        if !is_valid_name(&original.name) {
            return Some("the name of a NodeConfig may have only 63 characters".to_owned());
        }
        let has_namesake = self
            .snapshot
            .manifests
            .get(Kind::NodeConfig, &original.name)
            .is_some()
            || self
                .snapshot
                .unread_node_configs()
                .contains(original.name.as_str());
        has_namesake.then(|| "there is a NodeConfig of its name already".to_owned())
    }

    fn move_items(
        &self,
        source: &Source,
        config: &HostConfig,
        kernel_arguments: KernelArguments,
        staying: &mut Staying,
    ) -> NodeConfigSpec {
        let actions = ItemActions::new(self.snapshot, self.policy, source, config);
        let all_items = config.items();
        let mut moved = NodeConfigSpec::default();

        for (path, entry) in config.entries() {
            let items = [Item::Path(path.clone())];
            let file = self
                .require_own(source, &items)
                .and_then(|()| Ok(file_entry(path, entry)?));
            match file {
                Ok(file)
                    if file.link.is_none()
                        && !file.directory
                        && !self.sets_contents(source, &items[0]) =>
                {
                    staying.add(
                        path,
                        "it changes only the mode or the owner of another config's file",
                    );
                }
                Ok(mut file) => {
                    file.on_change = Some(actions.on_change(&items));
                    moved.files.push(file);
                }
                Err(reason) => staying.add(path, reason),
            }
        }
        for (name, unit) in config.units() {
            let mut items = all_items.clone();
            items.retain(
                |item| matches!(item, Item::Unit(unit) | Item::Dropin(unit, _) if unit == name),
            );
            match self
                .require_own(source, &items)
                .and_then(|()| Ok(unit_entry(name, unit)?))
            {
                Ok(mut unit) => {
                    unit.on_change = Some(actions.on_change(&items));
                    moved.units.push(unit);
                }
                Err(reason) => staying.add(Item::Unit(name.clone()), reason),
            }
        }
        if kernel_arguments == KernelArguments::Move {
            moved.kernel_arguments = config.kernel_arguments().to_vec();
        }

        for item in all_items {
            match item {
                Item::Path(_) | Item::Unit(_) | Item::Dropin(..) => {}
                Item::KernelArgument(_) if kernel_arguments == KernelArguments::Move => {}
                Item::KernelArgument(_) => staying.add(
                    item,
                    "NodeConfigs would give the kernel another command line, which costs a reboot",
                ),
                // An SSH key's name is the whole key.
                Item::User(user) | Item::SshKey(user, _) => {
                    staying.add(Item::User(user), "a NodeConfig keeps users in another way")
                }
                _ => staying.add(item, "a NodeConfig has no such setting"),
            }
        }
        moved
    }

    /// Fails if another config of some pool sets one of these items too. Among MachineConfigs the
    /// later one wins, and a NodeConfig would conflict.
    fn require_own(&self, source: &Source, items: &[Item]) -> Result<(), String> {
        let mut others = BTreeSet::new();
        for provenance in &self.provenances {
            for item in items {
                let (own, of_others): (Vec<_>, Vec<_>) = provenance
                    .setters(item)
                    .iter()
                    .partition(|setter| setter.config == source.name());
                if !own.is_empty() {
                    others.extend(of_others.into_iter().map(setter_name));
                }
            }
        }
        if others.is_empty() {
            return Ok(());
        }
        let others = inline_listing(&Vec::from_iter(others), MAX_LISTED_ITEMS);
        Err(format!(
            "it is also set by {others}, and a NodeConfig may not override or be overridden"
        ))
    }

    fn sets_contents(&self, source: &Source, file: &Item) -> bool {
        let mut setters = self
            .provenances
            .iter()
            .flat_map(|provenance| provenance.setters(file));
        setters.any(|setter| {
            setter.config == source.name() && setter.attributes.contains_key("contents")
        })
    }
}

fn notes_on_staying(original: &Object, staying: &Staying) -> Vec<Problem> {
    let mut notes = Vec::new();
    for (reason, items) in &staying.0 {
        let mut items = items.clone();
        items.dedup();
        let problem = format!(
            "this MachineConfig keeps {}: {reason}",
            inline_listing(&items, MAX_LISTED_ITEMS)
        );
        let remedy = "apply the remaining MachineConfig, which is printed too";
        notes.push(original.problem(Severity::Warning, &[], &problem, remedy));
    }
    notes
}
