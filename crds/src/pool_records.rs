//! What is kept as JSON in a pool's annotations, since upstream's CRD has no field for it.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Revision;
use crate::names::annotation;

fn read<T: DeserializeOwned>(pool: &ObjectMeta, key: &str) -> Option<T> {
    serde_json::from_str(pool.annotations.as_ref()?.get(key)?).ok()
}

/// The controller's record, on a pool, of its last render.
///
/// It is written in the same request as `spec.configuration`, so one look at a pool tells which ControllerConfig
/// its target came from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RenderedFrom {
    /// The rendered config that came out.
    pub config: String,
    /// The ControllerConfig that went in.
    pub controller_config: Revision,
}

impl RenderedFrom {
    /// The record on a pool, if it has a readable one.
    pub fn of(pool: &ObjectMeta) -> Option<Self> {
        read(pool, annotation::RENDERED_FROM)
    }
}

/// For as long as a pool's inputs render to one config, its target is another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rollback {
    /// The rendered config that is not to be tried again.
    pub from: String,
    /// The one to run instead.
    pub to: String,
    /// Why.
    #[serde(default)]
    pub reason: String,
}

impl Rollback {
    /// The record on a pool, if it has a readable one.
    pub fn of(pool: &ObjectMeta) -> Option<Self> {
        read(pool, annotation::ROLLBACK)
    }
}

/// The last configs that a pool rolled out in full and then left, newest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PoolHistory(Vec<RolledOut>);

/// One of them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RolledOut {
    /// The rendered config.
    pub config: String,
    /// When its rollout ended, as near as is known.
    pub at: Option<Time>,
}

impl PoolHistory {
    const LENGTH: usize = 10;

    /// The record on a pool, if it has a readable one.
    pub fn of(pool: &ObjectMeta) -> Option<Self> {
        read(pool, annotation::HISTORY)
    }

    /// With this config in front. If it is there already, its time stands unless a new one is given.
    pub fn with(mut self, config: &str, at: Option<Timestamp>) -> Self {
        let earlier = self
            .0
            .extract_if(.., |entry| entry.config == config)
            .next()
            .and_then(|entry| entry.at);
        self.0.insert(
            0,
            RolledOut {
                config: config.into(),
                at: at.map(Time).or(earlier),
            },
        );
        self.0.truncate(Self::LENGTH);
        self
    }

    /// Newest first.
    pub fn entries(&self) -> &[RolledOut] {
        &self.0
    }
}
