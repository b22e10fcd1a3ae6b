//! An object whose spec and status are parsed later, so that one bad object cannot fail a whole list or watch.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::marker::PhantomData;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference, Time};
use kube::Resource;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

/// An object of kind `K`, as it came off the wire.
#[derive(Clone, Debug, Deserialize)]
pub struct Raw<K> {
    /// Without the managed fields.
    #[serde(deserialize_with = "metadata")]
    pub metadata: ObjectMeta,
    spec: Option<Box<RawValue>>,
    status: Option<Box<RawValue>>,
    #[serde(skip)]
    kind: PhantomData<K>,
}

impl<K> Raw<K> {
    /// The spec, or the field that cannot be read and why.
    pub fn spec<T: DeserializeOwned>(&self) -> Result<T, String> {
        let mut json =
            serde_json::Deserializer::from_str(self.spec.as_ref().map_or("{}", |spec| spec.get()));
        serde_path_to_error::deserialize(&mut json).map_err(|error| {
            let cause = error.inner().to_string();
            let cause = cause
                .rsplit_once(" at line ")
                .map_or(&*cause, |(cause, _)| cause);
            let path: Vec<_> = error
                .path()
                .iter()
                .take(4)
                .map(ToString::to_string)
                .collect();
            format!("spec.{} cannot be read ({cause})", path.join("."))
        })
    }

    /// The status. One that cannot be read counts as absent, so that its writer replaces it.
    pub fn status<T: DeserializeOwned + Default>(&self) -> T {
        self.status
            .as_ref()
            .and_then(|status| serde_json::from_str(status.get()).ok())
            .unwrap_or_default()
    }
}

/// Managed fields are large, and mirror the object to any depth, so they are skipped unparsed.
fn metadata<'de, D: Deserializer<'de>>(deserializer: D) -> Result<ObjectMeta, D::Error> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Kept {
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
    let kept = Kept::deserialize(deserializer)?;
    Ok(ObjectMeta {
        name: kept.name,
        uid: kept.uid,
        resource_version: kept.resource_version,
        generation: kept.generation,
        creation_timestamp: kept.creation_timestamp,
        deletion_timestamp: kept.deletion_timestamp,
        labels: kept.labels,
        annotations: kept.annotations,
        owner_references: kept.owner_references,
        finalizers: kept.finalizers,
        ..ObjectMeta::default()
    })
}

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
