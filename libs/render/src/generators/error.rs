//! Why a KubeletConfig or a ContainerRuntimeConfig is refused. The texts go into its status.

use mco_crds::InvalidSelector;
use mco_crds::diagnostic::{Diagnostic, FieldPath, Severity};
use mco_crds::names::label::POOL_PREFIX;
use mco_crds::text::listing;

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

impl GeneratorError {
    /// The error as one diagnostic for each field at fault.
    pub fn diagnostics(&self) -> Vec<Diagnostic> {
        let field = match self {
            Self::InvalidSettings(problems) => {
                let problems = problems.iter();
                return problems
                    .map(|problem| problem.to_diagnostic(Severity::Error))
                    .collect();
            }
            Self::UnreadableSpec { field, cause } => {
                let keys: Vec<_> = field.split('.').filter(|key| !key.is_empty()).collect();
                let problem = SpecProblem::new(
                    &keys,
                    format!("cannot be read ({cause})"),
                    "correct its type",
                );
                return vec![problem.to_diagnostic(Severity::Error)];
            }
            Self::StaticPodsDisabledOnControlPlane => {
                FieldPath::spec().key("kubeletConfig").key("staticPodPath")
            }
            Self::InvalidPoolSelector(_)
            | Self::NoPoolSelected { .. }
            | Self::RoleNotSelected { .. }
            | Self::TooManyRuntimeConfigs { .. } => {
                FieldPath::spec().key("machineConfigPoolSelector")
            }
        };

        // Each of these messages has the form "problem; remedy".
        let message = self.to_string();
        let (problem, remedy) = message.split_once("; ").unwrap_or((&message, "correct it"));
        let mut diagnostic = Diagnostic::of_pool(Severity::Error, problem.to_owned(), remedy);
        diagnostic.field = field;
        vec![diagnostic]
    }
}

/// One setting in a spec that is invalid or doubtful.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{subject} {cause}; {remedy}")]
pub struct SpecProblem {
    field: FieldPath,
    /// How the object's status names the field.
    subject: String,
    /// What is wrong, as the rest of a sentence that begins with the field.
    cause: String,
    remedy: String,
    depends_on_other_fields: bool,
}

impl SpecProblem {
    /// A problem with the field that `keys` lead to from the spec.
    pub(super) fn new(keys: &[&str], cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        let mut field = FieldPath::spec();
        for &key in keys {
            field = field.key(key.to_owned());
        }
        Self {
            subject: field.to_string(),
            field,
            cause: cause.into(),
            remedy: remedy.into(),
            depends_on_other_fields: false,
        }
    }

    /// A problem with the field that `keys` lead to from `spec.kubeletConfig`.
    pub(super) fn in_kubelet_config(
        keys: &[&str],
        cause: impl Into<String>,
        remedy: impl Into<String>,
    ) -> Self {
        Self::new(&[&["kubeletConfig"], keys].concat(), cause, remedy)
    }

    /// Makes the status name the field as upstream does, since scripts look for those words.
    pub(super) fn in_upstreams_words(self, field_name: &str) -> Self {
        Self {
            subject: format!("KubeletConfiguration: {field_name}"),
            ..self
        }
    }

    /// Marks a problem that another field of the object could put right.
    pub(super) fn depending_on_other_fields(self) -> Self {
        Self {
            depends_on_other_fields: true,
            ..self
        }
    }

    /// Whether the problem depends on other fields, and so need not be one in a part of an object.
    pub fn depends_on_other_fields(&self) -> bool {
        self.depends_on_other_fields
    }

    /// The path of the field, starting from the top of the object.
    pub fn field(&self) -> &FieldPath {
        &self.field
    }

    /// The problem as a diagnostic that points at its field.
    pub fn to_diagnostic(&self, severity: Severity) -> Diagnostic {
        let problem = format!("it {}", self.cause);
        let mut diagnostic = Diagnostic::of_pool(severity, problem, &self.remedy);
        diagnostic.field = self.field.clone();
        diagnostic
    }
}
