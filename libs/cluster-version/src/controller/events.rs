//! The events that announce a change of the ClusterVersion's status.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use mco_common::Event;
use mco_crds::names::condition::AVAILABLE;
use mco_crds::{ClusterVersion, ClusterVersionStatus, Condition};

use crate::decide::RELEASE_ACCEPTED;

/// An event for a release that was accepted or refused, and one for a release that was completed.
pub(super) fn for_change(
    object: &ObjectMeta,
    old: &ClusterVersionStatus,
    new: &ClusterVersionStatus,
) -> Vec<Event> {
    let mut events = Vec::new();
    if let Some(message) = new_message(old, new.conditions.get_if_true(RELEASE_ACCEPTED)) {
        let event = Event::normal::<ClusterVersion>(object, "PayloadLoaded", message);
        events.push(event);
    }
    if let Some(message) = new_message(old, new.conditions.get_if_false(RELEASE_ACCEPTED)) {
        let event = Event::warning::<ClusterVersion>(object, "ReleaseRefused", message);
        events.push(event);
    }
    if let Some(message) = new_message(old, new.conditions.get_if_true(AVAILABLE)) {
        let event = Event::normal::<ClusterVersion>(object, "Completed", message);
        events.push(event);
    }
    events
}

/// The condition's message, unless the `old` status had the same one.
///
/// The messages are compared because these conditions can stay True from one release to the next.
fn new_message(old: &ClusterVersionStatus, condition: Option<&Condition>) -> Option<String> {
    let condition = condition?;
    match old.conditions.get(&condition.type_) {
        Some(previous) if previous.message == condition.message => None,
        _ => Some(condition.message.clone()),
    }
}
