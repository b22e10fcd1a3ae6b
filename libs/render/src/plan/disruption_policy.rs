//! The node disruption policy, which says what a node does after each kind of change.
//!
//! The cluster's rules take precedence over the built-in ones. A change to a file or a unit that no
//! rule covers costs a reboot. A rule with no actions means that the change is only written.

use mco_crds::{DisruptionAction, HostFacts};

use super::action::Action;
use super::built_in_rules::{self, Rules, registries_actions, runs_another_runtime_than_crio};
use super::registries::{self, REGISTRIES_CONF};
use crate::host::HostConfig;
use crate::item::Item;
use crate::paths::shortest_path;

/// The actions that follow each kind of change. The default has only the built-in rules.
#[derive(Clone, Debug, PartialEq)]
pub struct DisruptionPolicy {
    /// The built-in rules and the cluster's, by path. A rule for a directory covers everything
    /// below it.
    files: Rules,
    /// Those of `files` that are the cluster's.
    cluster_files: Rules,
    /// By the unit's name. A rule for a unit covers its drop-ins.
    units: Rules,
    /// The rule for SSH keys and password hashes. The API calls it `sshkey`.
    users: Vec<Action>,
    registries_rule: RegistriesRule,
    /// The host that the policy is for, if that is known.
    host: Option<HostFacts>,
}

/// Where the rule for `registries.conf` comes from.
#[derive(Clone, Copy, Debug, PartialEq)]
enum RegistriesRule {
    /// The built-in rule looks into the file, and adds a drain if the change needs one.
    BuiltIn,
    /// Like `BuiltIn`, but only a registry's `mirror-by-digest-only` makes its mirrors safe.
    BuiltInByRegistry,
    /// The rule is followed as it is written.
    Plain,
}

impl Default for DisruptionPolicy {
    fn default() -> Self {
        Self {
            files: built_in_rules::file_rules(None),
            cluster_files: Rules::new(),
            units: built_in_rules::unit_rules(),
            users: Vec::new(),
            registries_rule: RegistriesRule::BuiltIn,
            host: None,
        }
    }
}

impl DisruptionPolicy {
    /// Combines the cluster's rules with the built-in ones. A rule of the cluster replaces the
    /// built-in rule for the same path or unit.
    pub fn new(cluster: &mco_crds::DisruptionPolicy) -> Self {
        Self::default().with_rules(cluster)
    }

    /// A policy that has these rules and no built-in ones, as OpenShift publishes its own. There,
    /// the action `Special` stands for the built-in rule for `registries.conf`.
    pub fn from_complete_list(rules: &mco_crds::DisruptionPolicy) -> Self {
        let without_rules = Self {
            files: Rules::new(),
            units: Rules::new(),
            registries_rule: RegistriesRule::Plain,
            ..Self::default()
        };
        let mut policy = without_rules.with_rules(rules);

        let registries_rule = rules
            .files
            .iter()
            .rfind(|rule| rule.path == REGISTRIES_CONF);
        if let Some(rule) = registries_rule
            && rule.actions.iter().any(|action| action.type_ == "Special")
        {
            policy
                .files
                .insert(REGISTRIES_CONF.to_owned(), registries_actions());
            policy.registries_rule = RegistriesRule::BuiltIn;
        }
        policy
    }

    /// Makes the built-in rule for `registries.conf` judge a change as OpenShift did up to 4.12,
    /// when a whole registry, and not each mirror, was marked as serving only digests.
    pub fn judging_whole_registries(mut self) -> Self {
        if self.registries_rule == RegistriesRule::BuiltIn {
            self.registries_rule = RegistriesRule::BuiltInByRegistry;
        }
        self
    }

    /// The policy for one host, whose built-in rules follow what that host runs.
    pub fn on_host(&self, host: &HostFacts) -> Self {
        let mut files = built_in_rules::file_rules(Some(host));
        for (path, actions) in built_in_rules::rules_of_host(host) {
            // These rules are newer than some clusters' own, and must not take paths from them.
            if nearest_rule(&self.cluster_files, &path).is_none() {
                files.insert(path, actions);
            }
        }
        files.extend(self.cluster_files.clone());

        let mut policy = Self {
            files,
            host: Some(host.clone()),
            ..self.clone()
        };
        if runs_another_runtime_than_crio(host) {
            policy.registries_rule = RegistriesRule::Plain;
        }
        policy
    }

    pub(super) fn host(&self) -> Option<&HostFacts> {
        self.host.as_ref()
    }

    /// The path and the actions of the cluster's own rule that covers a path.
    pub(super) fn cluster_rule_for(&self, path: &str) -> Option<(&String, &Vec<Action>)> {
        nearest_rule(&self.cluster_files, path)
    }

    fn with_rules(self, cluster: &mco_crds::DisruptionPolicy) -> Self {
        let mut policy = self;
        for rule in &cluster.files {
            // A relative path would be read from the root, and an empty one would cover every file.
            if !rule.path.starts_with('/') {
                continue;
            }
            let path = shortest_path(&rule.path);
            if path == REGISTRIES_CONF {
                policy.registries_rule = RegistriesRule::Plain;
            }
            policy
                .cluster_files
                .insert(path, parse_actions(&rule.actions));
        }
        policy.files.extend(policy.cluster_files.clone());

        for rule in &cluster.units {
            let actions = parse_actions(&rule.actions);
            policy.units.insert(rule.name.clone(), actions);
        }
        policy.users = parse_actions(&cluster.sshkey.actions);
        policy
    }

    /// The actions that follow a change to `item` between the configs `old` and `new`.
    pub(super) fn actions_for(
        &self,
        item: &Item,
        old: &HostConfig,
        new: &HostConfig,
    ) -> Vec<Action> {
        match item {
            Item::Path(path) | Item::Block(path) => {
                actions_or_reboot(self.rule_for_path(path, old, new).as_ref())
            }
            Item::Unit(unit) | Item::Dropin(unit, _) => self.rule_for_unit(unit),
            Item::User(_) | Item::SshKey(..) => self.users.clone(),
            Item::KernelArgument(_)
            | Item::KernelType
            | Item::Extension(_)
            | Item::Fips
            | Item::OsImage
            | Item::Generated(_) => vec![Action::Reboot],
            // A running node does not act on a change to these alone.
            Item::ExtensionsImage | Item::FirstBoot(_) => Vec::new(),
            // No rule covers these, whose actions follow from what they are.
            Item::Sysctl(_)
            | Item::KernelModule(_)
            | Item::TrustedCa(_)
            | Item::RegistryMirror(_)
            | Item::Account(_)
            | Item::Check(_)
            | Item::Package(_)
            | Item::Hook(..) => Vec::new(),
        }
    }

    /// The actions for a change to `path`, or `None` if no rule covers it.
    pub(super) fn rule_for_path(
        &self,
        path: &str,
        old: &HostConfig,
        new: &HostConfig,
    ) -> Option<Vec<Action>> {
        let (_, actions) = nearest_rule(&self.files, path)?;
        let mut actions = actions.clone();
        if path == REGISTRIES_CONF && self.registries_need_drain(old, new) {
            actions.insert(0, Action::Drain);
        }
        Some(actions)
    }

    pub(super) fn rule_for_unit(&self, unit: &str) -> Vec<Action> {
        actions_or_reboot(self.units.get(unit))
    }

    fn registries_need_drain(&self, old: &HostConfig, new: &HostConfig) -> bool {
        match self.registries_rule {
            RegistriesRule::BuiltIn => registries::needs_drain(old, new),
            RegistriesRule::BuiltInByRegistry => registries::needs_drain_by_registry(old, new),
            RegistriesRule::Plain => false,
        }
    }
}

/// The rule for `path` itself, or else for the nearest directory above it.
fn nearest_rule<'a>(rules: &'a Rules, mut path: &str) -> Option<(&'a String, &'a Vec<Action>)> {
    loop {
        if let Some(rule) = rules.get_key_value(path) {
            return Some(rule);
        }
        let (parent, _) = path.rsplit_once('/')?;
        if parent.is_empty() {
            return rules.get_key_value("/");
        }
        path = parent;
    }
}

fn actions_or_reboot(rule: Option<&Vec<Action>>) -> Vec<Action> {
    match rule {
        Some(actions) => actions.clone(),
        None => vec![Action::Reboot],
    }
}

fn parse_actions(listed: &[DisruptionAction]) -> Vec<Action> {
    let mut actions = Vec::new();
    for action in listed {
        let parsed = match action.type_.as_str() {
            "None" => continue,
            "DaemonReload" => Action::DaemonReload,
            "Reload" if let Some(service) = &action.reload => {
                Action::Reload(service.service_name.clone())
            }
            "Restart" if let Some(service) = &action.restart => {
                Action::Restart(service.service_name.clone())
            }
            "Drain" => Action::Drain,
            // Beside "Reboot", this covers an action that is unknown or lacks its service. A reboot
            // is the safe choice, because it makes any change take effect.
            _ => Action::Reboot,
        };
        actions.push(parsed);
    }
    actions
}
