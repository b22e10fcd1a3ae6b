//! Plans the way from one config to another, as the cluster's own operator would see it.

use std::collections::{BTreeMap, BTreeSet};

use mco_crds::HostFacts;
use mco_manifests::Problem;
use mco_render::node_config::FileContents;
use mco_render::plan::{Action, ChangeKind, Disruption, DisruptionPolicy, Plan};
use mco_render::{Diagnostic, HostConfig, Item, Rendered, pool_of};

use super::variants::Variant;
use crate::change::{Change, Effect};
use crate::openshift::Spelling;
use crate::output::changes::Remark;
use crate::snapshot::{Pool, Snapshot, has_templates};

/// A rendered config.
#[derive(Clone, Default)]
pub(super) struct Config {
    pub(super) host: HostConfig,
    /// How the config is written. Only OpenShift minds that, and only a fresh render shows it.
    pub(super) spelling: Option<Spelling>,
    /// What our checks find in the MachineConfigs that OpenShift has accepted.
    pub(super) tolerated_errors: Vec<Diagnostic>,
}

impl Config {
    pub(super) fn of_render(rendered: Rendered, pool: &Pool, snapshot: &Snapshot) -> Self {
        let mut spelling = None;
        if let Some(version) = snapshot.operator.openshift() {
            let mut source_specs = Vec::new();
            for source in snapshot.sources_of(pool) {
                let config = snapshot.machine_config(source.name());
                source_specs.extend(config.map(|config| &config.value["spec"]));
            }
            spelling = Some(Spelling::new(&rendered, &source_specs, version));
        }
        Self {
            host: rendered.host,
            spelling,
            tolerated_errors: rendered.tolerated_errors,
        }
    }
}

/// A plan, and what there is to say about those of its changes that the configs do not show.
pub(super) struct RemarkedPlan {
    pub(super) plan: Plan,
    pub(super) remarks: BTreeMap<Item, Remark>,
}

impl RemarkedPlan {
    /// Orders plans by what they cost a node.
    pub(super) fn cost(&self) -> (Disruption, usize) {
        (self.plan.disruption(), self.plan.actions().len())
    }
}

pub(super) struct Planner<'a> {
    change: &'a Change<'a>,
    /// The disruption policy that holds after the change.
    policy: DisruptionPolicy,
}

impl<'a> Planner<'a> {
    pub(super) fn new(change: &'a Change<'a>, problems: &mut Vec<Problem>) -> Self {
        Self {
            change,
            policy: change.after.disruption_policy(change.before, problems),
        }
    }

    pub(super) fn effects_in(&self, pool_name: &str) -> impl Iterator<Item = &Effect> {
        let effects = self.change.consequences.effects.iter();
        effects.filter(move |effect| effect.pool == pool_name)
    }

    /// Plans the way of a node from `old` to `new`, which is the config of this pool.
    pub(super) fn plan(
        &self,
        pool_name: &str,
        old: &Config,
        new: &Config,
        facts: Option<&HostFacts>,
    ) -> RemarkedPlan {
        let mut plan = Plan::new(&old.host, &new.host, &self.policy);

        let mut remarks = BTreeMap::new();
        if let Some(facts) = facts {
            let plan_on_host = Plan::new(&old.host, &new.host, &self.policy.on_host(facts));
            // A host adds only its dormant KubeletConfigs to a plan, and those come last.
            for change in plan_on_host.changes().iter().skip(plan.changes().len()) {
                remarks.insert(change.item.clone(), Remark::Woken);
            }
            plan = plan_on_host;
        }
        if let Some(old_spelling) = &old.spelling
            && let Some(new_spelling) = &new.spelling
        {
            let changed: Vec<_> = plan.changes().iter().map(|change| &change.item).collect();
            for item in new_spelling.respelled_since(old_spelling, &changed) {
                if !changed.contains(&&item) {
                    remarks.insert(item, Remark::Respelled);
                }
            }
        }
        for effect in self.effects_in(pool_name) {
            remarks.insert(effect.item.clone(), Remark::Unpredicted);
        }

        for item in remarks.keys() {
            plan.add_change(item.clone(), &old.host, &new.host, &self.policy);
        }
        RemarkedPlan { plan, remarks }
    }

    /// Like [`Self::plan`], with the templates of both configs filled in as in `variant`.
    pub(super) fn plan_variant(
        &self,
        pool_name: &str,
        [old, new]: [&Config; 2],
        variant: &Variant,
        facts: Option<&HostFacts>,
    ) -> RemarkedPlan {
        if !has_templates(&old.host) && !has_templates(&new.host) {
            return self.plan(pool_name, old, new, facts);
        }
        let [old, new] = [&variant.old, &variant.new].map(|host| Config {
            host: host.as_ref().clone(),
            ..Config::default()
        });
        self.plan(pool_name, &old, &new, facts)
    }

    /// The files of NodeConfigs that get new contents, and for which nothing names an action.
    pub(super) fn only_written(
        &self,
        old: &HostConfig,
        new: &HostConfig,
        facts: Option<&HostFacts>,
    ) -> BTreeSet<Item> {
        let mut items = BTreeSet::new();
        if new.node_items().files.is_empty() {
            return items;
        }
        let policy = facts.map_or_else(|| self.policy.clone(), |facts| self.policy.on_host(facts));
        for change in Plan::new(old, new, &policy).changes() {
            if change.actions.is_empty()
                && change.kind != ChangeKind::Removed
                && is_written_without_on_change(&change.item, old, new)
                && has_no_rule(&change.item, &policy)
            {
                items.insert(change.item.clone());
            }
        }
        items
    }

    /// The rendered config of this name before the change, if it is known.
    ///
    /// On OpenShift, we render a pool's target again ourselves. Our differences from OpenShift's
    /// renderer then appear on both sides of the plan, and cancel out.
    pub(super) fn config_before(&self, name: &str) -> Option<Config> {
        let before = self.change.before;
        if before.is_openshift()
            && let Some(pool) = pool_of(name).and_then(|pool| before.find_pool(pool))
            && pool.target() == name
            && !pool.is_render_degraded()
            && let Some(rendered) = before.render(&pool, &mut Vec::new())
        {
            return Some(Config::of_render(rendered, &pool, before));
        }
        Some(Config {
            host: before.host_config(name)?,
            ..Config::default()
        })
    }
}

fn is_written_without_on_change(item: &Item, old: &HostConfig, new: &HostConfig) -> bool {
    let (Item::Path(path) | Item::Block(path)) = item else {
        return false;
    };
    let [old_contents, new_contents] =
        [old, new].map(|config| Some(&config.node_items().files.get(path)?.contents));
    let is_same_entry = old.entries().get(path) == new.entries().get(path);
    let is_plain = |contents: Option<&FileContents>| {
        contents.is_none_or(|contents| *contents == FileContents::Ignition)
    };
    let is_same_source =
        old_contents == new_contents || (is_plain(old_contents) && is_plain(new_contents));
    let has_on_change = new
        .describe(item)
        .is_some_and(|file| file.attributes.contains_key("onChange"));
    new_contents.is_some() && !has_on_change && !(is_same_entry && is_same_source)
}

/// Where no rule covers a path, the policy by itself asks for a reboot. A rule that says so would
/// have given the file an action.
fn has_no_rule(item: &Item, policy: &DisruptionPolicy) -> bool {
    let nothing = HostConfig::default();
    let mut plan = Plan::new(&nothing, &nothing, policy);
    plan.add_change(item.clone(), &nothing, &nothing, policy);
    plan.actions() == [Action::Reboot]
}
