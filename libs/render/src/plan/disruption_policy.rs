//! The node disruption policy, which says what a node does after each kind of change.
//!
//! The cluster's rules take precedence over the built-in ones. A change to a file or a unit that no
//! rule covers costs a reboot. A rule with no actions means that the change is only written.

use std::collections::BTreeMap;

use mco_crds::DisruptionAction;

use super::action::Action;
use super::registries::{self, REGISTRIES_CONF};
use crate::host::HostConfig;
use crate::item::Item;
use crate::paths::shortest_path;

const CRIO: &str = "crio.service";
const KUBELET: &str = "kubelet.service";
const UPDATE_CA_TRUST: &str = "coreos-update-ca-trust.service";
const INTERNAL_REGISTRY: &str = "iri-registry.service";

/// The actions that follow each kind of change. The default has only the built-in rules.
#[derive(Clone, Debug, PartialEq)]
pub struct DisruptionPolicy {
    /// By path. A rule for a directory covers everything below it.
    files: BTreeMap<String, Vec<Action>>,
    /// By the unit's name. A rule for a unit covers its drop-ins.
    units: BTreeMap<String, Vec<Action>>,
    /// The rule for SSH keys and password hashes. The API calls it `sshkey`.
    users: Vec<Action>,
    registries_rule: RegistriesRule,
}

/// Where the rule for `registries.conf` comes from.
#[derive(Clone, Copy, Debug, PartialEq)]
enum RegistriesRule {
    /// The built-in rule looks into the file, and adds a drain if the change needs one.
    BuiltIn,
    /// Like `BuiltIn`, but only a registry's `mirror-by-digest-only` makes its mirrors safe.
    BuiltInByRegistry,
    /// The cluster's rule is followed as it is written.
    Cluster,
}

impl Default for DisruptionPolicy {
    fn default() -> Self {
        let registry_actions = vec![Action::DaemonReload, restart(INTERNAL_REGISTRY)];
        Self {
            files: built_in_file_rules(),
            units: BTreeMap::from([(INTERNAL_REGISTRY.to_owned(), registry_actions)]),
            users: Vec::new(),
            registries_rule: RegistriesRule::BuiltIn,
        }
    }
}

fn built_in_file_rules() -> BTreeMap<String, Vec<Action>> {
    let rules = [
        ("/var/lib/kubelet/config.json", vec![]),
        ("/etc/nmstate/openshift", vec![]),
        (REGISTRIES_CONF, vec![reload(CRIO)]),
        ("/etc/containers/policy.json", vec![reload(CRIO)]),
        ("/etc/containers/registries.d", vec![reload(CRIO)]),
        ("/etc/crio/policies", vec![reload(CRIO)]),
        (
            "/etc/machine-config-daemon/no-reboot/containers-gpg.pub",
            vec![reload(CRIO)],
        ),
        (
            "/etc/pki/ca-trust/source/anchors/openshift-config-user-ca-bundle.crt",
            vec![restart(UPDATE_CA_TRUST), restart(CRIO)],
        ),
        (
            "/etc/kubernetes/credential-providers",
            vec![restart(KUBELET)],
        ),
        (
            "/etc/systemd/system/kubelet.service.d/40-kubelet-crio-image-credential-provider.conf",
            vec![Action::DaemonReload, restart(KUBELET)],
        ),
        ("/etc/iri-registry", vec![restart(INTERNAL_REGISTRY)]),
        (
            "/usr/local/bin/load-registry-image.sh",
            vec![restart(INTERNAL_REGISTRY)],
        ),
        (
            "/etc/pki/ca-trust/source/anchors/iri-root-ca.crt",
            vec![restart(UPDATE_CA_TRUST)],
        ),
    ];
    BTreeMap::from(rules.map(|(path, actions)| (path.to_owned(), actions)))
}

fn reload(unit: &str) -> Action {
    Action::Reload(unit.into())
}

fn restart(unit: &str) -> Action {
    Action::Restart(unit.into())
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
            files: BTreeMap::new(),
            units: BTreeMap::new(),
            users: Vec::new(),
            registries_rule: RegistriesRule::Cluster,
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
                .insert(REGISTRIES_CONF.to_owned(), vec![reload(CRIO)]);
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

    fn with_rules(self, cluster: &mco_crds::DisruptionPolicy) -> Self {
        let mut policy = self;
        for rule in &cluster.files {
            // A relative path would be read from the root, and an empty one would cover every file.
            if !rule.path.starts_with('/') {
                continue;
            }
            let path = shortest_path(&rule.path);
            if path == REGISTRIES_CONF {
                policy.registries_rule = RegistriesRule::Cluster;
            }
            policy.files.insert(path, parse_actions(&rule.actions));
        }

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
            Item::Path(path) => {
                let mut actions = actions_or_reboot(self.rule_for_path(path));
                if path == REGISTRIES_CONF && self.registries_need_drain(old, new) {
                    actions.insert(0, Action::Drain);
                }
                actions
            }
            Item::Unit(unit) | Item::Dropin(unit, _) => actions_or_reboot(self.units.get(unit)),
            Item::User(_) | Item::SshKey(..) => self.users.clone(),
            Item::KernelArgument(_)
            | Item::KernelType
            | Item::Extension(_)
            | Item::Fips
            | Item::OsImage
            | Item::Generated(_) => vec![Action::Reboot],
            // A running node does not act on a change to these alone.
            Item::ExtensionsImage | Item::FirstBoot(_) => Vec::new(),
        }
    }

    fn registries_need_drain(&self, old: &HostConfig, new: &HostConfig) -> bool {
        match self.registries_rule {
            RegistriesRule::BuiltIn => registries::needs_drain(old, new),
            RegistriesRule::BuiltInByRegistry => registries::needs_drain_by_registry(old, new),
            RegistriesRule::Cluster => false,
        }
    }

    /// The rule for `path` itself, or else for the nearest directory above it.
    fn rule_for_path(&self, mut path: &str) -> Option<&Vec<Action>> {
        loop {
            if let Some(rule) = self.files.get(path) {
                return Some(rule);
            }
            let (parent, _) = path.rsplit_once('/')?;
            if parent.is_empty() {
                return self.files.get("/");
            }
            path = parent;
        }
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
            "Reload" if let Some(service) = &action.reload => reload(&service.service_name),
            "Restart" if let Some(service) = &action.restart => restart(&service.service_name),
            "Drain" => Action::Drain,
            // Beside "Reboot", this covers an action that is unknown or lacks its service. A reboot
            // is the safe choice, because it makes any change take effect.
            _ => Action::Reboot,
        };
        actions.push(parsed);
    }
    actions
}
