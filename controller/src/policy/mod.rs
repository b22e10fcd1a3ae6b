//! RolloutPolicies. One pure function, [`Facts::decide`], rules on each: the rollout loop takes from it who may start,
//! the status loop what to report and record, and [`gates`] when to look.

mod canary;
mod decide;
mod failure;
pub(crate) mod gates;
#[cfg(test)]
mod tests;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use mco_common::Raw;
use mco_crds::{RolloutPolicy, RolloutPolicyStatus};
use mco_render::Diagnostic;
use mco_render::pool::Policy;
use serde_json::Value;

pub(crate) use self::decide::{Facts, Ruling};

/// A RolloutPolicy, as the controller keeps it.
#[derive(Debug)]
pub(crate) struct Rules {
    pub(crate) metadata: ObjectMeta,
    pub(crate) policy: Result<Policy, Diagnostic>,
    pub(crate) status: RolloutPolicyStatus,
}

impl Rules {
    pub(crate) fn new(raw: Raw<RolloutPolicy>) -> Self {
        Self {
            policy: Policy::read(&raw.spec().unwrap_or_else(Value::String)),
            status: raw.status(),
            metadata: ObjectMeta {
                annotations: None,
                ..raw.metadata
            },
        }
    }
}
