//! Kubernetes events. They are a courtesy: one that cannot be written is logged and dropped.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{self, EventSource, ObjectReference};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use kube::Resource;

use crate::{Cluster, Endpoint};

/// Where the API server wants events about cluster-scoped objects.
pub(crate) const NAMESPACE: &str = "default";

/// Something that happened to a cluster-scoped object.
#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    about: ObjectReference,
    type_: &'static str,
    reason: &'static str,
    message: String,
    key: Option<String>,
}

impl Event {
    /// An ordinary event about the object of kind `K` with this metadata.
    pub fn normal<K: Resource<DynamicType = ()>>(
        about: &ObjectMeta,
        reason: &'static str,
        message: String,
    ) -> Self {
        let about = ObjectReference {
            api_version: Some(K::api_version(&()).into()),
            kind: Some(K::kind(&()).into()),
            name: about.name.clone(),
            uid: about.uid.clone(),
            ..ObjectReference::default()
        };
        Self {
            about,
            type_: "Normal",
            reason,
            message,
            key: None,
        }
    }

    /// Likewise for something that should be looked at.
    pub fn warning<K: Resource<DynamicType = ()>>(
        about: &ObjectMeta,
        reason: &'static str,
        message: String,
    ) -> Self {
        Self {
            type_: "Warning",
            ..Self::normal::<K>(about, reason, message)
        }
    }

    /// Of the object's events with this key only the first is stored, also across restarts.
    pub fn once_per(self, key: String) -> Self {
        Self {
            key: Some(key),
            ..self
        }
    }
}

impl Cluster {
    /// Logs an event and stores it.
    pub async fn publish(
        &self,
        Event {
            about,
            type_,
            reason,
            message,
            key,
        }: Event,
    ) {
        tracing::info!(kind = about.kind, name = about.name, reason, "{message}");
        let now = Timestamp::now();
        let key = key.unwrap_or_else(|| format!("{:x}", now.as_nanosecond()));
        let name = format!("{}.{key}", about.uid.as_deref().unwrap_or("unknown"));
        let event = v1::Event {
            metadata: ObjectMeta {
                name: Some(name.clone()),
                ..ObjectMeta::default()
            },
            involved_object: about,
            type_: Some(type_.into()),
            reason: Some(reason.into()),
            message: Some(message),
            source: Some(EventSource {
                component: Some(self.manager().into()),
                host: None,
            }),
            first_timestamp: Some(Time(now)),
            last_timestamp: Some(Time(now)),
            count: Some(1),
            ..v1::Event::default()
        };
        match self
            .create(&Endpoint::of::<v1::Event>(Some(NAMESPACE)), &name, &event)
            .await
        {
            Err(error) if !error.is_routine() => tracing::warn!("{error}"),
            _ => {}
        }
    }
}
