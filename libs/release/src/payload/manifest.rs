//! One object of a release, and what its annotations and its file's name say about applying it.

use std::fmt;

use anyhow::{bail, ensure};
use mco_crds::ClusterOperatorStatus;
use serde_json::Value;

/// The default cluster profile. OpenShift comes in variants, called profiles, and each object of a
/// release names the profiles that it is for. We treat every cluster as having this one.
pub(super) const CLUSTER_PROFILE: &str = "self-managed-high-availability";

/// An annotation of this prefix and a profile's name includes the object in that profile.
pub(super) const INCLUDE_PREFIX: &str = "include.release.openshift.io/";
/// The annotation that includes an object in [`CLUSTER_PROFILE`].
pub(super) const INCLUDE_IN_PROFILE: &str =
    "include.release.openshift.io/self-managed-high-availability";
const FEATURE_SET: &str = "release.openshift.io/feature-set";
const FEATURE_GATE: &str = "release.openshift.io/feature-gate";
const CREATE_ONLY: &str = "release.openshift.io/create-only";
const DELETE: &str = "release.openshift.io/delete";

/// What identifies an object in a cluster, whichever version of its API is used.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Identity {
    /// The API group. It is empty for the core group.
    pub group: String,
    /// The object's kind.
    pub kind: String,
    /// The object's namespace. It is empty if the manifest names none.
    pub namespace: String,
    /// The object's name.
    pub name: String,
}

impl Identity {
    fn parse(object: &Value, api_version: &str) -> anyhow::Result<Self> {
        let group = match api_version.split_once('/') {
            Some((group, _version)) => group,
            None => "",
        };
        let kind = checked_field(&object["kind"], "kind", is_url_segment)?;
        let name = checked_field(&object["metadata"]["name"], "metadata.name", is_url_segment)?;

        let namespace = &object["metadata"]["namespace"];
        let namespace = if namespace.is_null() || namespace == "" {
            String::new()
        } else {
            checked_field(namespace, "metadata.namespace", is_url_segment)?
        };

        Ok(Self {
            group: group.to_owned(),
            kind,
            namespace,
            name,
        })
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.namespace.is_empty() {
            write!(formatter, "{} {}", self.kind, self.name)
        } else {
            write!(formatter, "{} {}/{}", self.kind, self.namespace, self.name)
        }
    }
}

/// What a release wants done with an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Keep the object as the manifest describes it.
    Apply,
    /// Create the object if it is missing, and otherwise leave it alone.
    CreateOnly,
    /// Delete the object during an update.
    Delete,
}

impl Action {
    fn from_annotations(annotations: &Value, identity: &Identity) -> anyhow::Result<Self> {
        match annotations[DELETE].as_str() {
            Some("true") => Ok(Self::Delete),
            Some(_) => bail!("{identity}: the annotation {DELETE} must be \"true\", or left out"),
            None if annotations[CREATE_ONLY] == "true" => Ok(Self::CreateOnly),
            None => Ok(Self::Apply),
        }
    }
}

/// The parts of a file name like `0000_<run level>_<component>_<rest>`, which set the order in
/// which a release is applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FilePrefix<'a> {
    /// The run level, in digits. One run level is applied after another.
    pub run_level: &'a str,
    /// The component. The components of one run level do not wait for each other.
    pub component: &'a str,
}

/// One object of a release.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Manifest {
    /// The name of the file that holds the object, without its folder.
    pub file: String,
    /// The object's `apiVersion`.
    pub api_version: String,
    /// Which object this is. Each part is safe to put in a URL.
    pub identity: Identity,
    /// What to do with the object.
    pub action: Action,
    /// The whole object. Its `metadata` is a mapping, and so are any labels and annotations.
    pub object: Value,
}

impl Manifest {
    /// Checks an object from the file at `path`.
    pub(super) fn new(path: &str, object: Value) -> anyhow::Result<Self> {
        let api_version = checked_field(&object["apiVersion"], "apiVersion", is_api_version)?;
        let identity = Identity::parse(&object, &api_version)?;

        let metadata = &object["metadata"];
        for key in ["labels", "annotations"] {
            ensure!(
                is_absent_or_string_map(&metadata[key]),
                "{identity}: metadata.{key} must map names to text; put each value in quotes"
            );
        }
        let action = Action::from_annotations(&metadata["annotations"], &identity)?;

        let file_name = path.rsplit('/').next().unwrap_or(path);
        Ok(Self {
            file: file_name.to_owned(),
            api_version,
            identity,
            action,
            object,
        })
    }

    /// The value of one of the object's annotations.
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.object["metadata"]["annotations"][key].as_str()
    }

    /// The run level and the component, if the file's name has them.
    pub fn file_prefix(&self) -> Option<FilePrefix<'_>> {
        let rest = self.file.strip_prefix("0000_")?;
        let (run_level, rest) = rest.split_once('_')?;
        let (component, _) = rest.split_once('_')?;
        if run_level.is_empty() || !run_level.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        Some(FilePrefix {
            run_level,
            component,
        })
    }

    /// Whether the object has this API group and kind.
    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.identity.group == group && self.identity.kind == kind
    }

    /// Whether the object is a ClusterOperator to wait for. Such a manifest is not applied. It says
    /// what its component must report before the update goes on.
    pub fn is_awaited_operator(&self) -> bool {
        self.is("config.openshift.io", "ClusterOperator") && self.action != Action::Delete
    }

    /// The status to wait for, if the object is a ClusterOperator to wait for.
    pub fn awaited_status(&self) -> Option<ClusterOperatorStatus> {
        if !self.is_awaited_operator() {
            return None;
        }
        Some(serde_json::from_value(self.object["status"].clone()).unwrap_or_default())
    }

    /// Whether the object is meant for our clusters. Every cluster counts as having the default
    /// profile and the default feature set, with all feature gates off.
    pub(super) fn is_included(&self) -> bool {
        self.annotation(INCLUDE_IN_PROFILE) == Some("true")
            && self.is_in_default_feature_set()
            && self.needs_no_feature_gate()
    }

    fn is_in_default_feature_set(&self) -> bool {
        match self.annotation(FEATURE_SET) {
            Some(sets) => sets.split(',').any(|set| set.trim() == "Default"),
            None => true,
        }
    }

    /// A minus before the name of a feature gate means that the gate must be off.
    fn needs_no_feature_gate(&self) -> bool {
        match self.annotation(FEATURE_GATE) {
            Some(gates) => gates.split(',').all(|gate| gate.trim().starts_with('-')),
            None => true,
        }
    }
}

/// Returns the value of a field if it is a string that `is_valid` accepts.
fn checked_field(value: &Value, field: &str, is_valid: fn(&str) -> bool) -> anyhow::Result<String> {
    match value.as_str() {
        Some(text) if is_valid(text) => Ok(text.to_owned()),
        _ => bail!(
            "an object's {field} is {:.80}; write a name of letters, digits and -._:",
            value.to_string()
        ),
    }
}

fn is_api_version(text: &str) -> bool {
    match text.split_once('/') {
        Some((group, version)) => is_url_segment(group) && is_url_segment(version),
        None => is_url_segment(text),
    }
}

/// Whether `text` can stand between two slashes of a URL without changing the URL's meaning.
fn is_url_segment(text: &str) -> bool {
    let has_valid_characters = text
        .chars()
        .all(|character| character.is_ascii_alphanumeric() || "-._:@+=".contains(character));
    has_valid_characters && !matches!(text, "" | "." | "..")
}

fn is_absent_or_string_map(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Object(entries) => entries.values().all(Value::is_string),
        _ => false,
    }
}
