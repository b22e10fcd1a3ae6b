//! The status condition that all our resources share.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One fact about the object.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    /// Which fact this is.
    #[serde(rename = "type")]
    pub type_: String,
    /// True, False or Unknown.
    pub status: String,
    /// The cause, for programs.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// The cause, for people.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// When the status last changed. A new reason or message does not move it.
    #[schemars(schema_with = "crate::schema::time")]
    pub last_transition_time: Option<Time>,
}

impl Condition {
    /// A condition with no reason and no message.
    pub fn new(type_: &str, holds: bool) -> Self {
        Self {
            type_: type_.into(),
            status: if holds { "True" } else { "False" }.into(),
            ..Self::default()
        }
    }

    /// One whose status is Unknown.
    pub fn unknown(type_: &str) -> Self {
        Self {
            type_: type_.into(),
            status: "Unknown".into(),
            ..Self::default()
        }
    }

    /// True with this reason and message if there is a message, and plainly False if not.
    pub fn when(type_: &str, reason: &str, message: Option<String>) -> Self {
        match message {
            Some(message) => Self::new(type_, true).reason(reason).message(message),
            None => Self::new(type_, false),
        }
    }

    /// Sets the reason.
    pub fn reason(self, reason: impl Into<String>) -> Self {
        Self {
            reason: reason.into(),
            ..self
        }
    }

    /// Sets the message.
    pub fn message(self, message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            ..self
        }
    }

    /// Sets the transition time.
    pub fn at(self, time: Timestamp) -> Self {
        // The wire format has whole seconds, and what we wrote must equal what we read back.
        Self {
            last_transition_time: Some(Time(
                Timestamp::from_second(time.as_second()).unwrap_or(time),
            )),
            ..self
        }
    }

    /// When the status last changed.
    pub fn since(&self) -> Option<Timestamp> {
        self.last_transition_time.as_ref().map(|time| time.0)
    }
}

/// A list of conditions, at most one of each type.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Conditions(Vec<Condition>);

impl Conditions {
    /// The condition of this type.
    pub fn get(&self, type_: &str) -> Option<&Condition> {
        self.0.iter().find(|condition| condition.type_ == type_)
    }

    /// The condition of this type, if its status is True.
    pub fn holding(&self, type_: &str) -> Option<&Condition> {
        self.get(type_)
            .filter(|condition| condition.status == "True")
    }

    /// The condition of this type, if its status is False.
    pub fn denied(&self, type_: &str) -> Option<&Condition> {
        self.get(type_)
            .filter(|condition| condition.status == "False")
    }

    /// Whether the condition of this type is there and True.
    pub fn holds(&self, type_: &str) -> bool {
        self.holding(type_).is_some()
    }

    /// How long until the condition of this type has been True for `span`; `None` if it has, or is not True.
    pub fn time_left(&self, type_: &str, span: SignedDuration, now: Timestamp) -> Option<Duration> {
        let left = span - now.duration_since(self.holding(type_)?.since()?);
        Duration::try_from(left).ok().filter(|left| !left.is_zero())
    }

    /// Removes the condition of this type.
    pub fn remove(&mut self, type_: &str) {
        self.0.retain(|condition| condition.type_ != type_);
    }

    /// Adds or replaces a condition. Its transition time moves only if its status does.
    pub fn set(&mut self, new: Condition, now: Timestamp) {
        let mut new = new.at(now);
        match self.0.iter_mut().find(|old| old.type_ == new.type_) {
            Some(old) => {
                if old.status == new.status && old.last_transition_time.is_some() {
                    new.last_transition_time = old.last_transition_time.take();
                }
                *old = new;
            }
            None => self.0.push(new),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_transition_time_moves_only_with_the_status() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let mut conditions = Conditions::default();
        conditions.set(Condition::new("Ready", true), at(1));
        conditions.set(Condition::new("Ready", true).message("still"), at(2));
        let ready = conditions.get("Ready").unwrap();
        assert_eq!(
            (ready.since(), ready.message.as_str()),
            (Some(at(1)), "still")
        );

        conditions.set(Condition::new("Ready", false), at(3));
        assert_eq!(conditions.get("Ready").unwrap().since(), Some(at(3)));
    }

    #[test]
    fn what_is_set_survives_the_wire() {
        let mut conditions = Conditions::default();
        conditions.set(
            Condition::new("Ready", true),
            Timestamp::new(7, 123_456_789).unwrap(),
        );
        let wire = serde_json::to_string(&conditions).unwrap();
        assert_eq!(
            serde_json::from_str::<Conditions>(&wire).unwrap(),
            conditions
        );
    }
}
