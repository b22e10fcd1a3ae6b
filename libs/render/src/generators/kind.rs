//! The kinds of object from which MachineConfigs are generated, and the names of those configs.
//!
//! A pool's first generated MachineConfig of a kind is named `99-<pool>-generated-kubelet` or
//! `99-<pool>-generated-containerruntime`. Further ones add `-1`, `-2` and so on.

/// A kind of object from which MachineConfigs are generated. It converts to and from the object's
/// `kind` in the API.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, strum::IntoStaticStr,
)]
pub enum GeneratorKind {
    /// Settings for the kubelet.
    KubeletConfig,
    /// Settings for CRI-O.
    ContainerRuntimeConfig,
}

impl GeneratorKind {
    /// Both kinds.
    pub const ALL: [Self; 2] = [Self::KubeletConfig, Self::ContainerRuntimeConfig];

    /// Whether `name` is one that a MachineConfig generated from this kind gets in `pool`.
    pub fn is_config_name(self, pool: &str, name: &str) -> bool {
        config_number(name, &self.first_config_name(pool)).is_some()
    }

    pub(super) fn first_config_name(self, pool: &str) -> String {
        let suffix = match self {
            Self::KubeletConfig => "kubelet",
            Self::ContainerRuntimeConfig => "containerruntime",
        };
        format!("99-{pool}-generated-{suffix}")
    }
}

/// The number in `name`, if that is in the series of names that begins with `first_name`. The first
/// name has no number, and counts as 0.
pub(super) fn config_number(name: &str, first_name: &str) -> Option<u32> {
    match name.strip_prefix(first_name)? {
        "" => Some(0),
        suffix => suffix.strip_prefix('-')?.parse().ok(),
    }
}
