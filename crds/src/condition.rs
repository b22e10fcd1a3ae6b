//! The status condition that all our resources share.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

/// The three values of a condition's `status`.
#[derive(Clone, Copy, Debug, IntoStaticStr)]
pub(crate) enum ConditionStatus {
    #[strum(serialize = "True")]
    True,
    #[strum(serialize = "False")]
    False,
    #[strum(serialize = "Unknown")]
    Unknown,
}

impl ConditionStatus {
    pub(crate) fn as_str(self) -> &'static str {
        self.into()
    }
}

/// One aspect of the object's current state.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    /// Which aspect this condition describes.
    #[serde(rename = "type")]
    pub type_: String,
    /// True, False or Unknown.
    pub status: String,
    /// The cause of the status, as one word for programs to read.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// The cause of the status, as text for people to read.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// When the status last changed. A new reason or message does not change this time.
    #[schemars(schema_with = "crate::schema::time")]
    pub last_transition_time: Option<Time>,
}

impl Condition {
    /// A condition that is True or False, with no reason and no message.
    pub fn new(type_: &str, is_true: bool) -> Self {
        if is_true {
            Self::with_status(type_, ConditionStatus::True)
        } else {
            Self::with_status(type_, ConditionStatus::False)
        }
    }

    /// A condition whose status is Unknown, with no reason and no message.
    pub fn unknown(type_: &str) -> Self {
        Self::with_status(type_, ConditionStatus::Unknown)
    }

    /// A condition that is True when there is a message to report.
    ///
    /// Without a message the condition is False, and has no reason.
    pub fn when(type_: &str, reason: &str, message: Option<String>) -> Self {
        match message {
            Some(message) => Self::new(type_, true).reason(reason).message(message),
            None => Self::new(type_, false),
        }
    }

    fn with_status(type_: &str, status: ConditionStatus) -> Self {
        Self {
            type_: type_.into(),
            status: status.as_str().into(),
            ..Self::default()
        }
    }

    /// Sets the reason.
    pub fn reason(mut self, reason: impl Into<String>) -> Self {
        self.reason = reason.into();
        self
    }

    /// Sets the message.
    pub fn message(mut self, message: impl Into<String>) -> Self {
        self.message = message.into();
        self
    }

    /// Sets the transition time, in whole seconds.
    pub fn at(mut self, time: Timestamp) -> Self {
        // The API server stores whole seconds. Keeping the fraction would make the condition that
        // we wrote differ from the one that we read back.
        let whole_seconds = Timestamp::from_second(time.as_second()).unwrap_or(time);
        self.last_transition_time = Some(Time(whole_seconds));
        self
    }

    /// When the status last changed.
    pub fn since(&self) -> Option<Timestamp> {
        let Time(time) = self.last_transition_time.as_ref()?;
        Some(*time)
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
    pub fn get_if_true(&self, type_: &str) -> Option<&Condition> {
        self.get_with_status(type_, ConditionStatus::True)
    }

    /// The condition of this type, if its status is False.
    pub fn get_if_false(&self, type_: &str) -> Option<&Condition> {
        self.get_with_status(type_, ConditionStatus::False)
    }

    fn get_with_status(&self, type_: &str, status: ConditionStatus) -> Option<&Condition> {
        self.get(type_)
            .filter(|condition| condition.status == status.as_str())
    }

    /// Whether the condition of this type is present and True.
    pub fn is_true(&self, type_: &str) -> bool {
        self.get_if_true(type_).is_some()
    }

    /// The time that remains until the condition of this type has been True for `period`.
    ///
    /// Returns `None` if the period has already passed, or if the condition is not True.
    pub fn time_left(
        &self,
        type_: &str,
        period: SignedDuration,
        now: Timestamp,
    ) -> Option<Duration> {
        let true_since = self.get_if_true(type_)?.since()?;
        let remaining = period - now.duration_since(true_since);
        if !remaining.is_positive() {
            return None;
        }
        Some(remaining.unsigned_abs())
    }

    /// Removes the condition of this type.
    pub fn remove(&mut self, type_: &str) {
        self.0.retain(|condition| condition.type_ != type_);
    }

    /// Adds or replaces a condition. Its transition time changes only if its status changes.
    pub fn set(&mut self, new: Condition, now: Timestamp) {
        let mut new = new.at(now);
        let Some(old) = self.0.iter_mut().find(|old| old.type_ == new.type_) else {
            self.0.push(new);
            return;
        };

        if old.status == new.status && old.last_transition_time.is_some() {
            new.last_transition_time = old.last_transition_time.take();
        }
        *old = new;
    }
}

/// Deprecated names.
impl Conditions {
    /// Another name for [`Self::get_if_true`].
    #[deprecated(note = "use `get_if_true`")]
    pub fn holding(&self, type_: &str) -> Option<&Condition> {
        self.get_if_true(type_)
    }

    /// Another name for [`Self::get_if_false`].
    #[deprecated(note = "use `get_if_false`")]
    pub fn denied(&self, type_: &str) -> Option<&Condition> {
        self.get_if_false(type_)
    }

    /// Another name for [`Self::is_true`].
    #[deprecated(note = "use `is_true`")]
    pub fn holds(&self, type_: &str) -> bool {
        self.is_true(type_)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn second(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    #[test]
    fn the_transition_time_moves_only_with_the_status() {
        let mut conditions = Conditions::default();
        conditions.set(Condition::new("Ready", true), second(1));

        conditions.set(Condition::new("Ready", true).message("still"), second(2));
        let ready = conditions.get("Ready").unwrap();
        assert_eq!(ready.since(), Some(second(1)));
        assert_eq!(ready.message, "still");

        conditions.set(Condition::new("Ready", false), second(3));
        let ready = conditions.get("Ready").unwrap();
        assert_eq!(ready.since(), Some(second(3)));
    }

    #[test]
    fn a_condition_reads_back_from_json_as_it_was_set() {
        let between_seconds = Timestamp::new(7, 123_456_789).unwrap();
        let mut conditions = Conditions::default();
        conditions.set(Condition::new("Ready", true), between_seconds);

        let json = serde_json::to_string(&conditions).unwrap();
        let read_back: Conditions = serde_json::from_str(&json).unwrap();

        assert_eq!(read_back, conditions);
    }

    #[test]
    fn no_time_is_left_once_the_period_has_passed() {
        let period = SignedDuration::from_secs(10);
        let mut conditions = Conditions::default();
        conditions.set(Condition::new("Ready", true), second(0));

        let time_left = conditions.time_left("Ready", period, second(9));

        assert_eq!(time_left, Some(Duration::from_secs(1)));
        assert_eq!(conditions.time_left("Ready", period, second(10)), None);
        assert_eq!(conditions.time_left("Ready", period, second(11)), None);
    }
}
