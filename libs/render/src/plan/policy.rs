//! The node disruption policy: the cluster's rules over the built-in ones. What no rule covers costs a reboot.

use std::collections::BTreeMap;

use mco_crds::{DisruptionAction, DisruptionPolicy};

use super::{Action, registries};
use crate::check::shortest_path;
use crate::{HostConfig, Item};

/// What follows each kind of change. The default has only the built-in rules.
#[derive(Clone, Debug, PartialEq)]
pub struct Policy {
    files: BTreeMap<String, Vec<Action>>,
    units: BTreeMap<String, Vec<Action>>,
    users: Vec<Action>,
    /// Whether the rule for `registries.conf` is still the built-in one, which drains only for some changes.
    inspects_registries: bool,
}

impl Default for Policy {
    fn default() -> Self {
        let (reload, restart) = (
            |unit: &str| Action::Reload(unit.into()),
            |unit: &str| Action::Restart(unit.into()),
        );
        let (crio, kubelet, trust, registry) = (
            "crio.service",
            "kubelet.service",
            "coreos-update-ca-trust.service",
            "iri-registry.service",
        );
        let files = [
            ("/var/lib/kubelet/config.json", vec![]),
            ("/etc/nmstate/openshift", vec![]),
            (registries::PATH, vec![reload(crio)]),
            ("/etc/containers/policy.json", vec![reload(crio)]),
            ("/etc/containers/registries.d", vec![reload(crio)]),
            ("/etc/crio/policies", vec![reload(crio)]),
            (
                "/etc/machine-config-daemon/no-reboot/containers-gpg.pub",
                vec![reload(crio)],
            ),
            (
                "/etc/pki/ca-trust/source/anchors/openshift-config-user-ca-bundle.crt",
                vec![restart(trust), restart(crio)],
            ),
            (
                "/etc/kubernetes/credential-providers",
                vec![restart(kubelet)],
            ),
            (
                "/etc/systemd/system/kubelet.service.d/40-kubelet-crio-image-credential-provider.conf",
                vec![Action::DaemonReload, restart(kubelet)],
            ),
            ("/etc/iri-registry", vec![restart(registry)]),
            (
                "/usr/local/bin/load-registry-image.sh",
                vec![restart(registry)],
            ),
            (
                "/etc/pki/ca-trust/source/anchors/iri-root-ca.crt",
                vec![restart(trust)],
            ),
        ];
        Self {
            files: files
                .map(|(path, actions)| (path.to_owned(), actions))
                .into(),
            units: [(
                registry.to_owned(),
                vec![Action::DaemonReload, restart(registry)],
            )]
            .into(),
            users: Vec::new(),
            inspects_registries: true,
        }
    }
}

impl Policy {
    /// The built-in rules, with those of the cluster in place of any for the same thing.
    pub fn new(cluster: &DisruptionPolicy) -> Self {
        let mut policy = Self::default();
        // A relative path would be read from the root, and an empty one would cover every file.
        for rule in cluster
            .files
            .iter()
            .filter(|rule| rule.path.starts_with('/'))
        {
            let path = shortest_path(&rule.path);
            policy.inspects_registries &= path != registries::PATH;
            policy.files.insert(path, actions(&rule.actions));
        }
        policy.units.extend(
            cluster
                .units
                .iter()
                .map(|rule| (rule.name.clone(), actions(&rule.actions))),
        );
        policy.users = actions(&cluster.sshkey.actions);
        policy
    }

    pub(super) fn actions(&self, item: &Item, old: &HostConfig, new: &HostConfig) -> Vec<Action> {
        let or_reboot =
            |rule: Option<&Vec<Action>>| rule.cloned().unwrap_or_else(|| vec![Action::Reboot]);
        match item {
            Item::Path(path) => {
                let parents = path.rmatch_indices('/').map(|(end, _)| &path[..end.max(1)]);
                let rule = std::iter::once(path.as_str())
                    .chain(parents)
                    .find_map(|path| self.files.get(path));
                let drains = self.inspects_registries
                    && path == registries::PATH
                    && !registries::is_safe(old, new);
                drains
                    .then_some(Action::Drain)
                    .into_iter()
                    .chain(or_reboot(rule))
                    .collect()
            }
            Item::Unit(name) | Item::Dropin(name, _) => or_reboot(self.units.get(name)),
            Item::User(_) | Item::SshKey(..) => self.users.clone(),
            Item::KernelArgument(_)
            | Item::KernelType
            | Item::Extension(_)
            | Item::Fips
            | Item::OsImage => {
                vec![Action::Reboot]
            }
            Item::ExtensionsImage | Item::FirstBoot(_) => Vec::new(),
        }
    }
}

fn actions(listed: &[DisruptionAction]) -> Vec<Action> {
    let read = |action: &DisruptionAction| match (
        action.type_.as_str(),
        &action.reload,
        &action.restart,
    ) {
        ("None", ..) => None,
        ("DaemonReload", ..) => Some(Action::DaemonReload),
        ("Reload", Some(service), _) => Some(Action::Reload(service.service_name.clone())),
        ("Restart", _, Some(service)) => Some(Action::Restart(service.service_name.clone())),
        ("Drain", ..) => Some(Action::Drain),
        // Also for an action that makes no sense: a reboot makes any change take effect.
        _ => Some(Action::Reboot),
    };
    listed.iter().filter_map(read).collect()
}
