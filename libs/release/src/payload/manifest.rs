//! One object of a release.

use std::fmt;

use anyhow::{Context, bail, ensure};
use mco_crds::ClusterOperatorStatus;
use serde_json::Value;

pub(super) const PROFILE: &str = "self-managed-high-availability";
pub(super) const INCLUDE_PREFIX: &str = "include.release.openshift.io/";
pub(super) const INCLUDE: &str = "include.release.openshift.io/self-managed-high-availability";
const CREATE_ONLY: &str = "release.openshift.io/create-only";
const DELETE: &str = "release.openshift.io/delete";

/// Which object it is, whatever the version of its API.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Identity {
    /// Empty for the core group.
    pub group: String,
    /// Its kind.
    pub kind: String,
    /// Empty if it names none.
    pub namespace: String,
    /// Its name.
    pub name: String,
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            kind,
            namespace,
            name,
            ..
        } = self;
        write!(
            f,
            "{kind} {namespace}{}{name}",
            if namespace.is_empty() { "" } else { "/" }
        )
    }
}

/// What a release wants done with an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Keep it as the manifest says.
    Apply,
    /// Create it if it is missing, and else leave it alone.
    CreateOnly,
    /// Delete it during an update.
    Delete,
}

/// An object, and where it came from.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Manifest {
    /// The file's name, without its folder.
    pub file: String,
    /// Its `apiVersion`.
    pub api_version: String,
    /// Which object it is. Each part is safe in a URL.
    pub identity: Identity,
    /// What to do with it.
    pub action: Action,
    /// All of it. Its `metadata` is a mapping, and so are any labels and annotations.
    pub object: Value,
}

impl Manifest {
    pub(super) fn new(path: &str, object: Value) -> anyhow::Result<Self> {
        let is_plain = |text: &str| {
            !matches!(text, "" | "." | "..")
                && text
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "-._:@+=".contains(c))
        };
        let field = |value: &Value, name: &str, slashes: usize| {
            let text = value
                .as_str()
                .filter(|text| text.splitn(slashes + 1, '/').all(is_plain))
                .map(str::to_owned);
            text.with_context(|| {
                format!(
                    "an object's {name} is {:.80}; write a name of letters, digits and -._:",
                    value.to_string()
                )
            })
        };
        let (api_version, metadata) = (
            field(&object["apiVersion"], "apiVersion", 1)?,
            &object["metadata"],
        );
        let namespace = Some(&metadata["namespace"]).filter(|name| !name.is_null() && *name != "");
        let identity = Identity {
            group: api_version.split_once('/').unwrap_or_default().0.into(),
            kind: field(&object["kind"], "kind", 0)?,
            name: field(&metadata["name"], "metadata.name", 0)?,
            namespace: namespace
                .map(|name| field(name, "metadata.namespace", 0))
                .transpose()?
                .unwrap_or_default(),
        };
        for key in ["labels", "annotations"] {
            let is_text = metadata[key]
                .as_object()
                .is_some_and(|all| all.values().all(Value::is_string));
            ensure!(
                is_text || metadata[key].is_null(),
                "{identity}: metadata.{key} must map names to text; put each value in quotes"
            );
        }
        let action = match [DELETE, CREATE_ONLY].map(|key| metadata["annotations"][key].as_str()) {
            [Some("true"), _] => Action::Delete,
            [Some(_), _] => {
                bail!("{identity}: the annotation {DELETE} must be \"true\", or left out")
            }
            [None, Some("true")] => Action::CreateOnly,
            [None, _] => Action::Apply,
        };
        Ok(Self {
            file: path.rsplit('/').next().unwrap_or(path).into(),
            api_version,
            identity,
            action,
            object,
        })
    }

    /// One of its annotations.
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.object["metadata"]["annotations"][key].as_str()
    }

    /// The run level and the component, if the file is named `0000_<run level>_<component>_<rest>`.
    pub fn place(&self) -> Option<(&str, &str)> {
        let (level, rest) = self.file.strip_prefix("0000_")?.split_once('_')?;
        let is_number = !level.is_empty() && level.bytes().all(|c| c.is_ascii_digit());
        Some((level, rest.split_once('_')?.0)).filter(|_| is_number)
    }

    /// Whether it has this group and kind.
    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.identity.group == group && self.identity.kind == kind
    }

    /// Whether it is a ClusterOperator, which is not applied: it says what its component must report.
    pub fn is_expectation(&self) -> bool {
        self.is("config.openshift.io", "ClusterOperator") && self.action != Action::Delete
    }

    /// What it expects, if it is an expectation.
    pub fn expected(&self) -> Option<ClusterOperatorStatus> {
        self.is_expectation()
            .then(|| serde_json::from_value(self.object["status"].clone()).unwrap_or_default())
    }

    /// Every cluster counts as one of the default profile and feature set, with no feature gate on.
    pub(super) fn is_included(&self) -> bool {
        let list = |key| {
            self.annotation(key)
                .map(|list| list.split(',').map(str::trim))
        };
        self.annotation(INCLUDE) == Some("true")
            && list("release.openshift.io/feature-set")
                .is_none_or(|mut sets| sets.any(|set| set == "Default"))
            && list("release.openshift.io/feature-gate")
                .is_none_or(|mut gates| gates.all(|gate| gate.starts_with('-')))
    }
}
