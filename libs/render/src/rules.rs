//! The rules of reading and merging that differ from one operator to another.

/// What an operator accepts in a MachineConfig, and in which order it merges them. The default is
/// what mco-rs does. The CLI has other rules for each release of OpenShift.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SourceRules {
    /// The newest Ignition that is read, as the minor number of a version 3.
    pub newest_ignition_minor: u8,
    /// The names of the OS extensions.
    pub extensions: Vec<&'static str>,
    /// The values of `kernelType`.
    pub kernel_types: Vec<&'static str>,
    /// Whether the role `worker` is merged before all others. Otherwise only the names count.
    pub merges_worker_first: bool,
}

impl Default for SourceRules {
    fn default() -> Self {
        Self {
            newest_ignition_minor: 6,
            extensions: vec![
                "ipsec",
                "kerberos",
                "kernel-devel",
                "sandboxed-containers",
                "sysstat",
                "two-node-ha",
                "usbguard",
            ],
            kernel_types: vec!["default", "realtime", "64k-pages"],
            merges_worker_first: true,
        }
    }
}
