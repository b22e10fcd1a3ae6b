//! Records that are kept as JSON in a MachineConfigPool's annotations, because upstream's CRD has
//! no fields for them.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::names::annotation;
use crate::resources::controller_config::Revision;

/// The controller's record of a pool's last render.
///
/// The record is written in the same request as `spec.configuration`, so a single read of the pool
/// tells which ControllerConfig its target came from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RenderedFrom {
    /// The rendered config that the render produced.
    pub config: String,
    /// The ControllerConfig that the render used.
    pub controller_config: Revision,
}

impl RenderedFrom {
    /// Reads the record from a pool. Returns `None` if it is missing or unreadable.
    pub fn of(pool: &ObjectMeta) -> Option<Self> {
        read_json_annotation(pool, annotation::RENDERED_FROM)
    }
}

/// Records that a pool was rolled back from one rendered config to another.
///
/// The MachineConfigs that made `from` are still there, so a render gives `from` again. For as long
/// as it does, the controller makes `to` the pool's target instead.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rollback {
    /// The rendered config that must not be tried again.
    pub from: String,
    /// The rendered config to run instead.
    pub to: String,
    /// Why the pool was rolled back.
    #[serde(default)]
    pub reason: String,
}

impl Rollback {
    /// Reads the record from a pool. Returns `None` if it is missing or unreadable.
    pub fn of(pool: &ObjectMeta) -> Option<Self> {
        read_json_annotation(pool, annotation::ROLLBACK)
    }
}

/// The last rendered configs that a pool rolled out in full and later left, newest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PoolHistory(Vec<RolledOut>);

/// One entry of a [`PoolHistory`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RolledOut {
    /// The name of the rendered config.
    pub config: String,
    /// When the rollout of the config ended, as nearly as is known.
    pub at: Option<Time>,
}

impl PoolHistory {
    const MAX_ENTRIES: usize = 10;

    /// Reads the record from a pool. Returns `None` if it is missing or unreadable.
    pub fn of(pool: &ObjectMeta) -> Option<Self> {
        read_json_annotation(pool, annotation::HISTORY)
    }

    /// Makes `config` the newest entry.
    ///
    /// A config that is already in the history keeps its time, unless `ended_at` gives a new one.
    pub fn with(mut self, config: &str, ended_at: Option<Timestamp>) -> Self {
        let old_position = self.0.iter().position(|entry| entry.config == config);
        let old_time = match old_position {
            Some(position) => self.0.remove(position).at,
            None => None,
        };

        let entry = RolledOut {
            config: config.into(),
            at: ended_at.map(Time).or(old_time),
        };
        self.0.insert(0, entry);
        self.0.truncate(Self::MAX_ENTRIES);
        self
    }

    /// The entries, newest first.
    pub fn entries(&self) -> &[RolledOut] {
        &self.0
    }
}

fn read_json_annotation<T: DeserializeOwned>(pool: &ObjectMeta, key: &str) -> Option<T> {
    let annotations = pool.annotations.as_ref()?;
    let json = annotations.get(key)?;
    serde_json::from_str(json).ok()
}
