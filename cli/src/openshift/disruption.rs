//! Works out which disruption policy is in force on OpenShift.

use mco_crds::{DisruptionAction, FileRule, ServiceReference, UnitRule};
use mco_render::plan::DisruptionPolicy;

use super::release::{Behavior, DefaultAction};
use super::version::Version;

/// The rules as the API has them.
type Rules = mco_crds::DisruptionPolicy;

/// What the policy after a change is made from.
pub(crate) struct PolicySources<'a> {
    pub(crate) version: Version,
    /// The rules that the cluster publishes in the status of its MachineConfiguration. They are the
    /// cluster's defaults together with `users_rules_before`.
    pub(crate) published: Option<Rules>,
    pub(crate) users_rules_before: &'a Rules,
    pub(crate) users_rules_after: &'a Rules,
}

impl PolicySources<'_> {
    pub(crate) fn policy(&self) -> DisruptionPolicy {
        let defaults = default_rules(self.version);
        let rules = match &self.published {
            Some(published) if self.users_rules_before == self.users_rules_after => {
                published.clone()
            }
            Some(published) => {
                let cluster_defaults = self.without_users_rules(published, defaults);
                overridden(cluster_defaults, self.users_rules_after)
            }
            None if self.version.has(Behavior::FollowsDisruptionPolicies) => {
                overridden(defaults, self.users_rules_after)
            }
            None => defaults,
        };

        let policy = DisruptionPolicy::from_complete_list(&rules);
        if self.version.has(Behavior::MarksEachMirror) {
            policy
        } else {
            policy.judging_whole_registries()
        }
    }

    /// The published rules, with the table's in place of those that the user had set.
    fn without_users_rules(&self, published: &Rules, defaults: Rules) -> Rules {
        let users = self.users_rules_before;
        let is_users_path = |rule: &FileRule| users.files.iter().any(|own| own.path == rule.path);
        let is_users_unit = |rule: &UnitRule| users.units.iter().any(|own| own.name == rule.name);

        let mut rules = published.clone();
        rules.files.retain(|rule| !is_users_path(rule));
        rules
            .files
            .extend(defaults.files.into_iter().filter(is_users_path));
        rules.units.retain(|rule| !is_users_unit(rule));
        rules
            .units
            .extend(defaults.units.into_iter().filter(is_users_unit));
        if !users.sshkey.actions.is_empty() {
            rules.sshkey = defaults.sshkey;
        }
        rules
    }
}

/// Of two rules for one path or unit, the later one counts.
fn overridden(mut rules: Rules, users: &Rules) -> Rules {
    rules.files.extend_from_slice(&users.files);
    rules.units.extend_from_slice(&users.units);
    if !users.sshkey.actions.is_empty() {
        rules.sshkey = users.sshkey.clone();
    }
    rules
}

fn default_rules(version: Version) -> Rules {
    let mut rules = Rules::default();
    for (path, actions) in version.default_file_rules() {
        rules.files.push(FileRule {
            path: path.to_owned(),
            actions: actions.iter().map(api_action).collect(),
        });
    }
    for (name, actions) in version.default_unit_rules() {
        rules.units.push(UnitRule {
            name: name.to_owned(),
            actions: actions.iter().map(api_action).collect(),
        });
    }
    if version.has(Behavior::RebootsForSshKeys) {
        rules.sshkey.actions.push(plain_action("Reboot"));
    }
    rules
}

fn api_action(action: &DefaultAction) -> DisruptionAction {
    match *action {
        DefaultAction::Drain => plain_action("Drain"),
        DefaultAction::DaemonReload => plain_action("DaemonReload"),
        DefaultAction::Special => plain_action("Special"),
        DefaultAction::Reload(unit) => DisruptionAction {
            reload: Some(service(unit)),
            ..plain_action("Reload")
        },
        DefaultAction::Restart(unit) => DisruptionAction {
            restart: Some(service(unit)),
            ..plain_action("Restart")
        },
    }
}

fn plain_action(type_: &str) -> DisruptionAction {
    DisruptionAction {
        type_: type_.to_owned(),
        reload: None,
        restart: None,
    }
}

fn service(unit: &str) -> ServiceReference {
    ServiceReference {
        service_name: unit.to_owned(),
    }
}
