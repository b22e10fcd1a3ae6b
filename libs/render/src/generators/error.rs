//! Why a KubeletConfig or a ContainerRuntimeConfig is refused. The texts go into its status.

use mco_crds::InvalidSelector;
use mco_crds::diagnostic::printable;
use mco_crds::names::label::POOL_PREFIX;
use mco_crds::text::listing;
use serde_json::Value;

use super::kind::GeneratorKind;

/// Why no MachineConfig is generated from an object.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum GeneratorError {
    /// The spec does not have the shape of its kind.
    #[error("spec.{field} cannot be read ({cause})")]
    UnreadableSpec {
        /// The dotted path of the field, below `spec`.
        field: String,
        /// What the JSON parser found there.
        cause: String,
    },
    /// The pool selector has no meaning.
    #[error("spec.machineConfigPoolSelector.{0}")]
    InvalidPoolSelector(InvalidSelector),
    /// Some settings are invalid. The text has one line for each of the first ten.
    #[error("{}", listing(.0.iter().map(ToString::to_string), .0.len(), "\n"))]
    InvalidSettings(Vec<SpecProblem>),
    /// The pool selector matches no pool.
    #[error(
        "could not find any MachineConfigPool set for {kind}; in spec.machineConfigPoolSelector, \
         match a label of a pool, such as {POOL_PREFIX}worker: \"\""
    )]
    NoPoolSelected {
        /// The kind of the object.
        kind: GeneratorKind,
    },
    /// A selected pool would not pick up the MachineConfig that is generated for it.
    #[error(
        "pool {pool} does not select the role {pool}; add that to its spec.machineConfigSelector"
    )]
    RoleNotSelected {
        /// The name of the pool, which is also the role of the MachineConfig.
        pool: String,
    },
    /// The object would turn static pods off on the control plane, and so stop the API servers.
    #[error(
        "KubeletConfiguration: staticPodPath is not allowed to be empty on the control plane; \
         remove it, or do not select pool master"
    )]
    StaticPodsDisabledOnControlPlane,
    /// A selected pool has used up the names for generated ContainerRuntimeConfigs.
    #[error("max number of supported ctrcfgs (10) has been reached in pool {pool}; merge some")]
    TooManyRuntimeConfigs {
        /// The name of the pool.
        pool: String,
    },
}

/// One invalid setting in a spec.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error(transparent)]
pub struct SpecProblem(Problem);

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(super) enum Problem {
    #[error("spec.kubeletConfig.{field} has the wrong type; {remedy}")]
    WrongKubeletFieldType {
        field: &'static str,
        remedy: &'static str,
    },
    #[error(
        "KubeletConfiguration: {field} is not allowed to be set, but contains: {}; \
         remove it from spec.kubeletConfig",
        printable(.value)
    )]
    ForbiddenKubeletField { field: &'static str, value: String },
    #[error(
        "KubeletConfiguration: autoSizingReserved and systemReserved cannot be set together; \
         remove one"
    )]
    AutoSizingWithSystemReserved,
    #[error(
        "KubeletConfiguration: systemReservedCgroup ({reserved}) must match systemCgroups \
         ({system})"
    )]
    SystemCgroupsDiffer { reserved: Value, system: Value },
    #[error("spec.logLevel is not valid [0,10]: {0}; write a number from 0 to 10")]
    KubeletLogLevel(i32),
    #[error(
        "spec.tlsSecurityProfile.type is not valid; \
         write Old, Intermediate, Modern, or Custom with custom"
    )]
    TlsProfileType,
    #[error(
        "spec.tlsSecurityProfile.custom.minTLSVersion is not valid; \
         write one of VersionTLS10 to VersionTLS13"
    )]
    TlsVersion,
    #[error(
        "spec.tlsSecurityProfile.custom.ciphers has none that the kubelet knows; \
         add one such as ECDHE-RSA-AES128-GCM-SHA256"
    )]
    NoKnownCipher,
    #[error("spec.containerRuntimeConfig.{} is invalid; {cause}", printable(.field))]
    RuntimeSetting {
        field: String,
        cause: InvalidRuntimeSetting,
    },
}

/// Why one of CRI-O's settings is invalid. The text is the remedy.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(super) enum InvalidRuntimeSetting {
    #[error("write one of {}", .allowed.join(", "))]
    UnknownChoice { allowed: &'static [&'static str] },
    #[error("write 20 or more, or 0 for the default")]
    PidsLimitTooLow,
    #[error("write a size such as 50Mi or 10G")]
    NotASize,
    #[error("write more than 8Ki, or a negative number for no limit")]
    LogSizeTooSmall,
    #[error("write a size that is not negative")]
    NegativeOverlaySize,
    #[error("remove it, as it is not supported")]
    Unsupported,
}

/// Fails with all of `problems` at once, if there are any.
pub(super) fn fail_on(problems: Vec<Problem>) -> Result<(), GeneratorError> {
    if problems.is_empty() {
        return Ok(());
    }
    let problems = problems.into_iter().map(SpecProblem).collect();
    Err(GeneratorError::InvalidSettings(problems))
}
