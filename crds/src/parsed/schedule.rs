//! When a rollout policy lets nodes start: inside its windows and outside its freezes.

mod window;

use std::ops::Range;

use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;

use self::window::RecurringWindow;
pub(super) use self::window::window_warnings;
use super::validate::{field_error, invalid_text};
use crate::diagnostic::{Diagnostic, FieldPath, quoted};
use crate::resources::rollout_policy::{Freeze, RolloutPolicySpec};

/// Bounds the search for the next opening. Each freeze can cost the search a few steps.
const MAX_SEARCH_STEPS: usize = 2000;

/// The times at which nodes may start an update.
///
/// A window is open while the wall clock shows a time inside it. In the night when the clocks go
/// forward a window can therefore be shorter or missing, and when they go back, the repeated hour
/// counts twice.
#[derive(Clone, Debug)]
pub struct RolloutSchedule {
    time_zone: TimeZone,
    /// If there are no windows, every time outside the freezes is open.
    windows: Vec<RecurringWindow>,
    freezes: Vec<FreezePeriod>,
}

/// A period in which no node may start.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ClosedPeriod {
    /// The reason of the freeze that is in force, which may be empty. This is `None` if there is
    /// no freeze, and the time is merely outside the windows.
    pub freeze: Option<String>,
    /// When nodes may start again, or `None` if the search found no such time.
    pub until: Option<Timestamp>,
}

impl RolloutSchedule {
    pub(super) fn new(spec: &RolloutPolicySpec) -> Result<Self, Diagnostic> {
        let time_zone = find_time_zone(&spec.time_zone)?;

        let mut windows = Vec::new();
        for (index, window) in spec.windows.iter().enumerate() {
            let field = FieldPath::spec().key("windows").index(index, None);
            windows.push(RecurringWindow::new(&field, window)?);
        }

        let mut freezes = Vec::new();
        for (index, freeze) in spec.freezes.iter().enumerate() {
            let field = FieldPath::spec().key("freezes").index(index, None);
            freezes.push(FreezePeriod::new(&field, freeze, &time_zone)?);
        }

        Ok(Self {
            time_zone,
            windows,
            freezes,
        })
    }

    /// The closed period that `now` falls in, or `None` if nodes may start now.
    pub fn closed_period(&self, now: Timestamp) -> Option<ClosedPeriod> {
        if self.is_open(now) {
            return None;
        }
        Some(ClosedPeriod {
            freeze: self.freeze_at(now).map(|freeze| freeze.reason.clone()),
            until: self.next_opening(now),
        })
    }

    /// Formats a time in the policy's own time zone, such as `Mon 2027-12-20 16:00:00 CET`.
    pub fn format_time(&self, time: Timestamp) -> String {
        let local_time = time.to_zoned(self.time_zone.clone());
        local_time.strftime("%a %F %H:%M:%S %Z").to_string()
    }

    fn freeze_at(&self, time: Timestamp) -> Option<&FreezePeriod> {
        self.freezes
            .iter()
            .find(|freeze| freeze.period.contains(&time))
    }

    fn is_open(&self, time: Timestamp) -> bool {
        if self.freeze_at(time).is_some() {
            return false;
        }
        if self.windows.is_empty() {
            return true;
        }
        let wall_clock = self.time_zone.to_datetime(time);
        self.windows.iter().any(|window| window.covers(wall_clock))
    }

    /// Finds the first open time by jumping to each time at which the schedule could open.
    fn next_opening(&self, now: Timestamp) -> Option<Timestamp> {
        let mut candidate = now;
        for _ in 0..MAX_SEARCH_STEPS {
            if self.is_open(candidate) {
                return Some(candidate);
            }
            candidate = match self.freeze_at(candidate) {
                Some(freeze) => freeze.period.end,
                None => self.next_possible_window_start(candidate)?,
            };
        }
        None
    }

    /// The next time at which a window could open. The caller checks whether one does.
    ///
    /// A window opens when the wall clock shows its start, or when a change of the clocks jumps
    /// into the middle of it.
    fn next_possible_window_start(&self, after: Timestamp) -> Option<Timestamp> {
        let mut candidates = Vec::new();

        let today = self.time_zone.to_datetime(after).date();
        for window in &self.windows {
            // The first start may be today's, and have passed.
            for start in window.starts_from(today).take(2) {
                // When the clocks go back, the wall clock can show the same start twice.
                let start = self.time_zone.to_ambiguous_timestamp(start);
                if let Ok(earlier) = start.earlier() {
                    candidates.push(earlier);
                }
                if let Ok(later) = start.later() {
                    candidates.push(later);
                }
            }
        }

        if let Some(clock_change) = self.time_zone.following(after).next() {
            candidates.push(clock_change.timestamp());
        }

        candidates.into_iter().filter(|time| *time > after).min()
    }
}

fn find_time_zone(name: &str) -> Result<TimeZone, Diagnostic> {
    match TimeZone::get(name) {
        Ok(time_zone) if !time_zone.is_unknown() => Ok(time_zone),
        _ => Err(field_error(
            FieldPath::spec().key("timeZone"),
            format!("{} is not a time zone", quoted(name)),
            "write an IANA name, such as Europe/Berlin or UTC",
        )),
    }
}

/// A validated [`Freeze`].
#[derive(Clone, Debug)]
struct FreezePeriod {
    period: Range<Timestamp>,
    reason: String,
}

/// Which end of a freeze a date stands for.
#[derive(Clone, Copy)]
enum FreezeBound {
    /// A date without a time means the start of that day.
    From,
    /// A date without a time means the end of that day, so that the day itself is frozen.
    Until,
}

impl FreezePeriod {
    fn new(field: &FieldPath, freeze: &Freeze, time_zone: &TimeZone) -> Result<Self, Diagnostic> {
        const DATE_REMEDY: &str = "write a date such as 2027-12-20 or 2027-12-20T16:00";

        let Some(start) = FreezeBound::From.parse(&freeze.from, time_zone) else {
            return Err(invalid_text(field.key("from"), &freeze.from, DATE_REMEDY));
        };
        let Some(end) = FreezeBound::Until.parse(&freeze.until, time_zone) else {
            return Err(invalid_text(field.key("until"), &freeze.until, DATE_REMEDY));
        };
        if end <= start {
            let remedy = "write a date that is not before from";
            return Err(invalid_text(field.key("until"), &freeze.until, remedy));
        }

        Ok(Self {
            period: start..end,
            reason: freeze.reason.clone(),
        })
    }
}

impl FreezeBound {
    /// Parses a date, or a date with a time.
    fn parse(self, text: &str, time_zone: &TimeZone) -> Option<Timestamp> {
        let wall_clock = match Date::strptime("%F", text) {
            Ok(date) => match self {
                Self::From => DateTime::from(date),
                Self::Until => DateTime::from(date.tomorrow().ok()?),
            },
            Err(_) => DateTime::strptime("%FT%H:%M", text).ok()?,
        };
        time_zone.to_timestamp(wall_clock).ok()
    }
}

#[cfg(test)]
mod tests;
