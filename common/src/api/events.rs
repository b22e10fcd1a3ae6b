//! Kubernetes events.
//!
//! Nothing depends on an event, so an event that cannot be written is logged and dropped.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{self, EventSource, ObjectReference};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use kube::Resource;
use strum::Display;

use super::cluster::Cluster;
use super::endpoint::Endpoint;

/// The namespace in which the API server expects events about cluster-scoped objects.
pub(crate) const EVENT_NAMESPACE: &str = "default";

/// Something that happened to a cluster-scoped object.
#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    involved_object: ObjectReference,
    type_: EventType,
    reason: &'static str,
    message: String,
    deduplication_key: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Display)]
enum EventType {
    #[strum(serialize = "Normal")]
    Normal,
    #[strum(serialize = "Warning")]
    Warning,
}

impl Event {
    /// A Normal event about the object of kind `K` that has the metadata `about`.
    pub fn normal<K: Resource<DynamicType = ()>>(
        about: &ObjectMeta,
        reason: &'static str,
        message: String,
    ) -> Self {
        let involved_object = ObjectReference {
            api_version: Some(K::api_version(&()).into()),
            kind: Some(K::kind(&()).into()),
            name: about.name.clone(),
            uid: about.uid.clone(),
            ..ObjectReference::default()
        };
        Self {
            involved_object,
            type_: EventType::Normal,
            reason,
            message,
            deduplication_key: None,
        }
    }

    /// A Warning event about the object of kind `K` that has the metadata `about`.
    pub fn warning<K: Resource<DynamicType = ()>>(
        about: &ObjectMeta,
        reason: &'static str,
        message: String,
    ) -> Self {
        Self {
            type_: EventType::Warning,
            ..Self::normal::<K>(about, reason, message)
        }
    }

    /// Stores this event only if the object has no event with the same key yet.
    ///
    /// The key becomes part of the event's name, so the API server refuses the duplicates. This
    /// works across restarts too.
    pub fn once_per(mut self, key: String) -> Self {
        self.deduplication_key = Some(key);
        self
    }

    fn object_name(&self, now: Timestamp) -> String {
        let object = &self.involved_object;
        let id = object.uid.as_ref().or(object.name.as_ref());
        let id = id.map_or("unknown", String::as_str);
        match &self.deduplication_key {
            Some(key) => format!("{id}.{key}"),
            None => format!("{id}.{:x}", now.as_nanosecond()),
        }
    }

    fn into_object(self, name: &str, component: &str, now: Timestamp) -> v1::Event {
        v1::Event {
            metadata: ObjectMeta {
                name: Some(name.into()),
                ..ObjectMeta::default()
            },
            involved_object: self.involved_object,
            type_: Some(self.type_.to_string()),
            reason: Some(self.reason.into()),
            message: Some(self.message),
            source: Some(EventSource {
                component: Some(component.into()),
                host: None,
            }),
            first_timestamp: Some(Time(now)),
            last_timestamp: Some(Time(now)),
            count: Some(1),
            ..v1::Event::default()
        }
    }
}

impl Cluster {
    /// Logs an event, and stores it in the cluster.
    pub async fn publish(&self, event: Event) {
        tracing::info!(
            kind = event.involved_object.kind,
            name = event.involved_object.name,
            reason = event.reason,
            "{}",
            event.message
        );

        let now = Timestamp::now();
        let name = event.object_name(now);
        let object = event.into_object(&name, self.field_manager(), now);
        let endpoint = Endpoint::of::<v1::Event>(Some(EVENT_NAMESPACE));

        // The refusal of a duplicate from `Event::once_per` is a routine error.
        if let Err(error) = self.create(&endpoint, &name, &object).await
            && !error.is_routine()
        {
            tracing::warn!("{error}");
        }
    }
}
