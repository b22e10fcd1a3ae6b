//! Finds the parts of an update that cannot have their effect on a host, given what it runs.

use mco_crds::diagnostic::printable;
use mco_crds::{HostFacts, KubeletFacts};

use super::built_in_rules::{
    CRIO_DIRECTORY, PATHS_THAT_CRIO_RELOADS, runs_another_runtime_than_crio,
};
use super::{ChangeKind, Plan};
use crate::host::HostConfig;
use crate::item::Item;
use crate::kubelet::{KubeletDropins, kubelet_config_name};
use crate::node_config::host_files;
use crate::paths::is_at_or_below;

/// What a daemon says about an update before it begins. Each entry is a sentence with its remedy.
#[derive(Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct HostFindings {
    /// The reasons for which the daemon refuses the update.
    pub refusals: Vec<String>,
    /// What will be written, but will have no effect.
    pub warnings: Vec<String>,
}

/// Checks the update from `old` to `new`, which has this plan, against a host.
pub fn check_on_host(
    old: &HostConfig,
    new: &HostConfig,
    plan: &Plan,
    host: &HostFacts,
) -> HostFindings {
    let mut findings = HostFindings::default();
    findings.check_kubelet_configs(old, new, plan, host);
    findings
        .refusals
        .extend(host_files(new, host, &|_| String::new()).err());
    if runs_another_runtime_than_crio(host) {
        findings.warn_of_files_for_crio(plan);
    }
    findings
}

impl HostFindings {
    fn check_kubelet_configs(
        &mut self,
        old: &HostConfig,
        new: &HostConfig,
        plan: &Plan,
        host: &HostFacts,
    ) {
        let old_dropins = KubeletDropins::of(old);
        let dropins = KubeletDropins::of(new);
        for (path, _) in dropins.files() {
            let name = printable(kubelet_config_name(path).unwrap_or(path));
            let is_changed = !dropins.is_same_in(&old_dropins, path);

            if let Some(kubelet) = &host.kubelet
                && let Some(obstacle) = find_obstacle(&dropins, path, kubelet)
            {
                let finding = format!("KubeletConfig {name} cannot take effect: {obstacle}");
                // One that the host has had before must not keep other changes from it.
                if is_changed {
                    self.refusals.push(finding);
                } else {
                    self.warnings.push(finding);
                }
            } else if is_changed && let Some(reason) = why_unread(plan, host) {
                let finding = format!("KubeletConfig {name} is only written, because {reason}");
                self.warnings.push(finding);
            }
        }
    }

    fn warn_of_files_for_crio(&mut self, plan: &Plan) {
        for change in plan.changes() {
            if let Item::Path(path) = &change.item
                && change.kind != ChangeKind::Removed
                && is_for_crio(path)
            {
                self.warnings.push(format!(
                    "{} has no effect on pods, because this host does not run CRI-O; configure its \
                     own runtime",
                    change.item
                ));
            }
        }
    }
}

fn find_obstacle(dropins: &KubeletDropins, path: &str, kubelet: &KubeletFacts) -> Option<String> {
    if let Some(obstacle) = &kubelet.obstacle {
        return Some(obstacle.clone());
    }
    for (field, flag) in &kubelet.flags {
        if dropins.sets(path, field) {
            return Some(format!(
                "{} starts the kubelet with --{flag}, which wins over the field {field}; remove \
                 that flag from the host, or the field from the KubeletConfig",
                kubelet.unit
            ));
        }
    }
    None
}

/// Why no kubelet reads the drop-ins in this update, if none does.
fn why_unread(plan: &Plan, host: &HostFacts) -> Option<&'static str> {
    let Some(kubelet) = host.running_kubelet() else {
        return Some("no kubelet runs on this host");
    };
    if plan.restarts(&kubelet.unit) {
        return None;
    }
    Some("the disruption policy's rule for it does not restart the kubelet")
}

fn is_for_crio(path: &str) -> bool {
    let mut places = PATHS_THAT_CRIO_RELOADS.into_iter().chain([CRIO_DIRECTORY]);
    places.any(|place| is_at_or_below(path, place))
}
