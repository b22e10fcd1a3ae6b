//! Finds the rules of a disruption policy that would not do what they say.
//!
//! [`DisruptionPolicy`](super::DisruptionPolicy) reads such a rule in the safe way, which is
//! usually a reboot. That is never what its author wanted.

use std::collections::HashSet;

use mco_crds::diagnostic::{Diagnostic, FieldPath, Severity, abridged, quoted};
use mco_crds::{DisruptionAction, DisruptionPolicy, ServiceReference};

use crate::check::has_unit_suffix;
use crate::paths::shortest_path;

const GLOB_CHARACTERS: [char; 3] = ['*', '?', '['];

/// The errors and warnings of the `nodeDisruptionPolicy` of a MachineConfiguration.
pub fn check_disruption_policy(policy: &DisruptionPolicy) -> Vec<Diagnostic> {
    let location = FieldPath::spec().key("nodeDisruptionPolicy");
    let mut checker = Checker::default();

    for (index, rule) in policy.files.iter().enumerate() {
        let location = location.key("files").index(index, Some(&rule.path));
        checker.check_path(&rule.path, &location.key("path"));
        checker.check_rule(shortest_path(&rule.path), &rule.actions, &location);
    }
    for (index, rule) in policy.units.iter().enumerate() {
        let location = location.key("units").index(index, Some(&rule.name));
        checker.check_unit_name(&rule.name, &location.key("name"));
        checker.check_rule(rule.name.clone(), &rule.actions, &location);
    }
    checker.check_actions(&policy.sshkey.actions, &location.key("sshkey"));
    checker.diagnostics
}

#[derive(Default)]
struct Checker {
    /// The paths and the unit names that have a rule so far.
    subjects: HashSet<String>,
    diagnostics: Vec<Diagnostic>,
}

impl Checker {
    fn check_path(&mut self, path: &str, location: &FieldPath) {
        if !path.starts_with('/') {
            let problem = "the path is not absolute, so the rule covers nothing";
            self.error(location, problem, "begin it with /");
        } else if path.contains(GLOB_CHARACTERS) {
            let problem = "patterns are not expanded, so the rule covers nothing";
            let remedy = "name the directory, whose rule covers everything below it";
            self.error(location, problem, remedy);
        } else if path.ends_with(char::is_whitespace) || path.contains('{') {
            let problem = "braces and a space at the end are taken as part of the name";
            let remedy = "write one plain path for each rule";
            self.add(Severity::Warning, location, problem, remedy);
        }
    }

    fn check_unit_name(&mut self, name: &str, location: &FieldPath) {
        if name.is_empty() || name.starts_with('.') || name.contains(GLOB_CHARACTERS) {
            let problem = format!("{} is not the name of a unit", quoted(name));
            let remedy = "write one full name, such as chronyd.service";
            self.error(location, &problem, remedy);
        } else if !has_unit_suffix(name) {
            let remedy = format!("write {}.service", abridged(name));
            self.error(location, "the name lacks its suffix", &remedy);
        }
    }

    fn check_rule(&mut self, subject: String, actions: &[DisruptionAction], location: &FieldPath) {
        if !self.subjects.insert(subject) {
            let problem = "this rule hides an earlier one for the same thing";
            self.error(location, problem, "merge the two");
        }
        if actions.is_empty() {
            let problem =
                "the rule has no actions, so a change is written and nothing else happens";
            let remedy = "list them, or write the action None if that is meant";
            self.add(Severity::Warning, &location.key("actions"), problem, remedy);
        }
        self.check_actions(actions, location);
    }

    fn check_actions(&mut self, actions: &[DisruptionAction], rule: &FieldPath) {
        for (index, action) in actions.iter().enumerate() {
            let location = rule.key("actions").index(index, None);
            match action.type_.as_str() {
                "Reload" => self.check_service(action.reload.as_ref(), &location.key("reload")),
                "Restart" => self.check_service(action.restart.as_ref(), &location.key("restart")),
                "Reboot" | "Drain" | "DaemonReload" | "None" => {
                    if action.reload.is_some() || action.restart.is_some() {
                        let problem = "an action of this type ignores the service that it names";
                        let remedy = "write the type Reload or Restart, or remove the service";
                        self.add(Severity::Warning, &location.key("type"), problem, remedy);
                    }
                }
                unknown => self.error(
                    &location.key("type"),
                    &format!("{} is unknown, so the node would reboot", quoted(unknown)),
                    "write Reboot, Drain, Reload, Restart, DaemonReload or None",
                ),
            }
        }
    }

    fn check_service(&mut self, service: Option<&ServiceReference>, location: &FieldPath) {
        let location = location.key("serviceName");
        match service {
            Some(service) if service.service_name.contains("@.") => {
                let problem = "systemd cannot restart or reload a template";
                self.add(Severity::Warning, &location, problem, "name an instance");
            }
            Some(service) => self.check_unit_name(&service.service_name, &location),
            None => {
                let problem = "the action names no service, so the node would reboot";
                self.error(&location, problem, "add it");
            }
        }
    }

    fn error(&mut self, location: &FieldPath, problem: &str, remedy: &str) {
        self.add(Severity::Error, location, problem, remedy);
    }

    fn add(&mut self, severity: Severity, location: &FieldPath, problem: &str, remedy: &str) {
        let mut diagnostic = Diagnostic::of_pool(severity, problem.into(), remedy);
        diagnostic.field = location.clone();
        self.diagnostics.push(diagnostic);
    }
}
