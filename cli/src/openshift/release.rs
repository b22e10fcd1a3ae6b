//! The one table of what differs between releases of OpenShift.
//!
//! The facts are those at the tip of each release branch of openshift/machine-config-operator, so
//! they include what was backported. Features that are only a technology preview are left out.
//! Release 5.0 is the same code as 4.23.

use mco_render::SourceRules;

use super::version::Version;

/// The releases from one up to, but not including, another.
#[derive(Clone, Copy)]
struct Releases {
    first: Version,
    end: Version,
}

const ALL: Releases = since(6);

const fn since(minor: u32) -> Releases {
    Releases {
        first: Version::new(4, minor),
        end: Version::new(u32::MAX, 0),
    }
}

const fn from_to(first_minor: u32, last_minor: u32) -> Releases {
    Releases {
        first: Version::new(4, first_minor),
        end: Version::new(4, last_minor + 1),
    }
}

const fn up_to(last_minor: u32) -> Releases {
    from_to(6, last_minor)
}

/// The newest Ignition that is read, as the minor number of a version 3.
const NEWEST_IGNITION: [(Releases, u8); 4] = [
    (up_to(6), 1),
    (from_to(7, 12), 2),
    (from_to(13, 18), 4),
    (since(19), 5),
];

const KERNEL_TYPES: [(Releases, &str); 3] = [
    (ALL, "default"),
    (ALL, "realtime"),
    (since(15), "64k-pages"),
];

const EXTENSIONS: [(Releases, &str); 8] = [
    (since(14), "ipsec"),
    (since(11), "kerberos"),
    (ALL, "kernel-devel"),
    (since(8), "sandboxed-containers"),
    (since(18), "sysstat"),
    (since(19), "two-node-ha"),
    (ALL, "usbguard"),
    (from_to(14, 21), "wasm"),
];

/// One action of a default disruption rule.
#[derive(Clone, Copy)]
pub(super) enum DefaultAction {
    Drain,
    DaemonReload,
    Reload(&'static str),
    Restart(&'static str),
    /// Reload CRI-O, and drain unless the change to `registries.conf` is safe.
    Special,
}

use DefaultAction::{DaemonReload, Drain, Reload, Restart, Special};

const CRIO: &str = "crio.service";
const KUBELET: &str = "kubelet.service";
const CA_TRUST: &str = "coreos-update-ca-trust.service";
const INTERNAL_REGISTRY: &str = "iri-registry.service";

/// A path or a unit's name, and the actions that follow a change to it.
pub(super) type DefaultRule = (&'static str, &'static [DefaultAction]);

#[rustfmt::skip]
const FILE_RULES: [(Releases, DefaultRule); 17] = [
    (since(7), ("/var/lib/kubelet/config.json", &[])),
    (from_to(7, 16), ("/etc/kubernetes/kubelet-ca.crt", &[])),
    (from_to(14, 15), ("/etc/mco/internal-registry-pull-secret.json", &[])),
    (since(16), ("/etc/nmstate/openshift", &[])),
    (from_to(7, 7), ("/etc/containers/registries.conf", &[Drain, Reload(CRIO)])),
    (since(8), ("/etc/containers/registries.conf", &[Special])),
    (since(10), ("/etc/containers/policy.json", &[Reload(CRIO)])),
    (since(10), ("/etc/machine-config-daemon/no-reboot/containers-gpg.pub", &[Reload(CRIO)])),
    (since(16), ("/etc/containers/registries.d", &[Reload(CRIO)])),
    (since(18), ("/etc/crio/policies", &[Reload(CRIO)])),
    (from_to(14, 16), (USER_CA_BUNDLE, &[Restart(CRIO)])),
    (since(17), (USER_CA_BUNDLE, &[Restart(CA_TRUST), Restart(CRIO)])),
    (since(22), ("/etc/kubernetes/credential-providers", &[Restart(KUBELET)])),
    (since(22), (CREDENTIAL_PROVIDER_DROPIN, &[DaemonReload, Restart(KUBELET)])),
    (since(22), ("/etc/iri-registry", &[Restart(INTERNAL_REGISTRY)])),
    (since(22), ("/usr/local/bin/load-registry-image.sh", &[Restart(INTERNAL_REGISTRY)])),
    (since(22), ("/etc/pki/ca-trust/source/anchors/iri-root-ca.crt", &[Restart(CA_TRUST)])),
];

const UNIT_RULES: [(Releases, DefaultRule); 1] = [(
    since(22),
    (
        INTERNAL_REGISTRY,
        &[DaemonReload, Restart(INTERNAL_REGISTRY)],
    ),
)];

pub(crate) const USER_CA_BUNDLE: &str =
    "/etc/pki/ca-trust/source/anchors/openshift-config-user-ca-bundle.crt";
const CREDENTIAL_PROVIDER_DROPIN: &str =
    "/etc/systemd/system/kubelet.service.d/40-kubelet-crio-image-credential-provider.conf";

/// Something that only some releases do.
#[derive(Clone, Copy)]
pub(crate) enum Behavior {
    // Merging and comparing.
    MergesWorkerFirst,
    DefaultsOverwriteToTrue,
    DropsEmptyCompression,
    RebootsForOrderOfUnits,
    RebootsForSshKeys,
    FollowsDisruptionPolicies,

    // Refusals.
    RefusesPoolsWithoutBuiltInRole,
    HasArbiterPool,
    RefusesCgroupsV1,

    // The kubelet and the runtime.
    RefusesSwapSettings,
    RefusesRuntimeRequestTimeout,
    RefusesLogLevelZero,
    RefusesDifferentSystemCgroups,
    AllowsEmptyStaticPodPath,
    ListsCiphersOfTls13,
    /// Its kubelet may have fields that our checks do not know.
    HasNewerKubeletThanOurs,
    HonorsUnprotectedKernelDefaults,
    AdjustsEnforcementOfReservations,
    ReservesEphemeralStorage,
    WritesKubeletConfAsYaml,
    ReadsLatencyProfile,
    ReadsCgroupMode,

    // Registries.
    ReadsMirrorSets,
    MarksEachMirror,
    WritesLayerStoreHelper,
}

impl Behavior {
    fn releases(self) -> Releases {
        match self {
            Self::MergesWorkerFirst => since(15),
            Self::DefaultsOverwriteToTrue => since(12),
            Self::DropsEmptyCompression => since(20),
            Self::RebootsForOrderOfUnits => up_to(16),
            Self::RebootsForSshKeys => up_to(6),
            Self::FollowsDisruptionPolicies => since(17),

            Self::RefusesPoolsWithoutBuiltInRole => since(18),
            Self::HasArbiterPool => since(19),
            Self::RefusesCgroupsV1 => since(19),

            Self::RefusesSwapSettings => since(21),
            Self::RefusesRuntimeRequestTimeout => up_to(10),
            Self::RefusesLogLevelZero => from_to(7, 21),
            Self::RefusesDifferentSystemCgroups => since(22),
            Self::ListsCiphersOfTls13 => since(18),
            Self::AllowsEmptyStaticPodPath => since(23),
            Self::HasNewerKubeletThanOurs => since(22),
            Self::HonorsUnprotectedKernelDefaults => since(13),
            Self::AdjustsEnforcementOfReservations => since(22),
            Self::ReservesEphemeralStorage => since(9),
            Self::WritesKubeletConfAsYaml => since(17),
            Self::ReadsLatencyProfile => since(11),
            Self::ReadsCgroupMode => since(13),

            Self::ReadsMirrorSets => since(13),
            Self::WritesLayerStoreHelper => since(19),
            Self::MarksEachMirror => since(13),
        }
    }
}

impl Version {
    pub(crate) fn has(self, behavior: Behavior) -> bool {
        self.is_among(behavior.releases())
    }

    /// What this release accepts in a MachineConfig.
    pub(crate) fn source_rules(self) -> SourceRules {
        let mut rules = SourceRules::default();
        if let Some(newest) = self.rows_of(&NEWEST_IGNITION).pop() {
            rules.newest_ignition_minor = newest;
        }
        rules.extensions = self.rows_of(&EXTENSIONS);
        rules.kernel_types = self.rows_of(&KERNEL_TYPES);
        rules.merges_worker_first = self.has(Behavior::MergesWorkerFirst);
        rules
    }

    pub(super) fn default_file_rules(self) -> Vec<DefaultRule> {
        self.rows_of(&FILE_RULES)
    }

    pub(super) fn default_unit_rules(self) -> Vec<DefaultRule> {
        self.rows_of(&UNIT_RULES)
    }

    fn is_among(self, releases: Releases) -> bool {
        (releases.first..releases.end).contains(&self)
    }

    /// The values in a table that hold for this release.
    fn rows_of<T: Copy>(self, table: &[(Releases, T)]) -> Vec<T> {
        let mut values = Vec::new();
        for &(releases, value) in table {
            if self.is_among(releases) {
                values.push(value);
            }
        }
        values
    }
}
