//! An object whose spec and status are kept as JSON text, and parsed on demand.
//!
//! If a watch parsed them, one malformed object would fail the whole list. With [`Raw`], the
//! error belongs to that one object, and can be reported on it.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::marker::PhantomData;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference, Time};
use kube::Resource;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

/// How many levels below `spec` a [`SpecError`] names.
const ERROR_PATH_DEPTH: usize = 4;

/// An object of kind `K` of which only the metadata has been parsed.
#[derive(Clone, Debug, Deserialize)]
pub struct Raw<K> {
    /// The parts of the object's metadata that we use. The managed fields are not among them.
    #[serde(deserialize_with = "deserialize_used_metadata")]
    pub metadata: ObjectMeta,
    spec: Option<Box<RawValue>>,
    status: Option<Box<RawValue>>,
    #[serde(skip)]
    kind: PhantomData<K>,
}

/// An object's spec does not fit its type.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("spec.{field} cannot be read ({cause})")]
#[non_exhaustive]
pub struct SpecError {
    /// The path of the field at fault, below `spec`.
    pub field: String,
    /// What is wrong with the field.
    pub cause: String,
}

impl SpecError {
    fn new(error: serde_path_to_error::Error<serde_json::Error>) -> Self {
        let mut segments = Vec::new();
        for segment in error.path().iter().take(ERROR_PATH_DEPTH) {
            segments.push(segment.to_string());
        }

        // The line and column refer to the API server's JSON, which the user never sees.
        let mut cause = error.inner().to_string();
        if let Some(position_start) = cause.rfind(" at line ") {
            cause.truncate(position_start);
        }

        Self {
            field: segments.join("."),
            cause,
        }
    }
}

impl<K> Raw<K> {
    /// Parses the spec. A missing spec is read as an empty one.
    pub fn parse_spec<T: DeserializeOwned>(&self) -> Result<T, SpecError> {
        let json = match &self.spec {
            Some(spec) => spec.get(),
            None => "{}",
        };
        let mut deserializer = serde_json::Deserializer::from_str(json);
        serde_path_to_error::deserialize(&mut deserializer).map_err(SpecError::new)
    }

    /// Parses the status. An unreadable status counts as missing, so that its writer replaces it.
    pub fn status<T: DeserializeOwned + Default>(&self) -> T {
        match &self.status {
            Some(status) => serde_json::from_str(status.get()).unwrap_or_default(),
            None => T::default(),
        }
    }
}

/// The fields of `ObjectMeta` that we use.
///
/// The point is to skip the managed fields unparsed. They are large, and they are nested as deeply
/// as the object itself, which can be deeper than the parser allows.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct UsedMetadata {
    name: Option<String>,
    uid: Option<String>,
    resource_version: Option<String>,
    generation: Option<i64>,
    creation_timestamp: Option<Time>,
    deletion_timestamp: Option<Time>,
    labels: Option<BTreeMap<String, String>>,
    annotations: Option<BTreeMap<String, String>>,
    owner_references: Option<Vec<OwnerReference>>,
    finalizers: Option<Vec<String>>,
}

fn deserialize_used_metadata<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<ObjectMeta, D::Error> {
    let used = UsedMetadata::deserialize(deserializer)?;
    Ok(ObjectMeta {
        name: used.name,
        uid: used.uid,
        resource_version: used.resource_version,
        generation: used.generation,
        creation_timestamp: used.creation_timestamp,
        deletion_timestamp: used.deletion_timestamp,
        labels: used.labels,
        annotations: used.annotations,
        owner_references: used.owner_references,
        finalizers: used.finalizers,
        ..ObjectMeta::default()
    })
}

/// A `Raw<K>` is served at the same endpoint as a `K`, so kube's `Api` can list and watch it.
impl<K: Resource<DynamicType = ()>> Resource for Raw<K> {
    type DynamicType = ();
    type Scope = K::Scope;

    fn kind(_: &()) -> Cow<'_, str> {
        K::kind(&())
    }

    fn group(_: &()) -> Cow<'_, str> {
        K::group(&())
    }

    fn version(_: &()) -> Cow<'_, str> {
        K::version(&())
    }

    fn plural(_: &()) -> Cow<'_, str> {
        K::plural(&())
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}

#[cfg(test)]
mod tests {
    use mco_crds::{MachineConfigPool, MachineConfigPoolSpec, MachineConfigPoolStatus};

    use super::*;

    fn pool(json: &str) -> Raw<MachineConfigPool> {
        serde_json::from_str(json).unwrap()
    }

    #[test]
    fn an_unreadable_spec_names_the_field_but_no_line() {
        let pool = pool(r#"{"metadata": {}, "spec": {"paused": 1}}"#);

        let error = pool.parse_spec::<MachineConfigPoolSpec>().unwrap_err();

        assert_eq!(
            error.to_string(),
            "spec.paused cannot be read (invalid type: integer `1`, expected a boolean)"
        );
    }

    #[test]
    fn a_missing_spec_and_an_unreadable_status_read_as_empty() {
        let pool = pool(r#"{"metadata": {}, "status": {"machineCount": "many"}}"#);

        let spec: MachineConfigPoolSpec = pool.parse_spec().unwrap();
        let status: MachineConfigPoolStatus = pool.status();

        assert_eq!(spec, MachineConfigPoolSpec::default());
        assert_eq!(status, MachineConfigPoolStatus::default());
    }
}
