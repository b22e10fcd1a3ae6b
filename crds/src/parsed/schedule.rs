//! Weekly windows and dated freezes.

use crate::RolloutPolicySpec;
use jiff::civil::{Date, DateTime, Time};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use serde_json::Value;

use super::spec::fault;
use crate::diagnostic::quoted;
use crate::diagnostic::{Diagnostic, FieldPath, Severity};

/// Bounds the search for the next opening. Each freeze can cost a few steps.
const MOST_STEPS: usize = 2000;

/// When nodes may start.
///
/// A window is open while the wall clock shows a time in it. So it is shorter, or missing, in the night when clocks
/// go forward, and the hour that repeats counts twice.
#[derive(Clone, Debug)]
pub struct Schedule {
    zone: TimeZone,
    windows: Vec<Window>,
    freezes: Vec<Freeze>,
}

#[derive(Clone, Debug)]
struct Window {
    /// From 0 for Monday; empty for all.
    days: Vec<i8>,
    start: Time,
    end: Time,
}

#[derive(Clone, Debug)]
struct Freeze {
    span: std::ops::Range<Timestamp>,
    reason: String,
}

/// No node may start.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Shut {
    /// The reason of the freeze, which may be empty; `None` if it is only outside the windows.
    pub freeze: Option<String>,
    /// When one may; `None` if no such time was found.
    pub until: Option<Timestamp>,
}

impl Window {
    fn covers(&self, at: DateTime) -> bool {
        let opens_on = |day: i8| self.days.is_empty() || self.days.contains(&day.rem_euclid(7));
        let (today, time) = (at.weekday().to_monday_zero_offset(), at.time());
        match self.start < self.end {
            true => opens_on(today) && (self.start..self.end).contains(&time),
            false => {
                opens_on(today) && time >= self.start || opens_on(today - 1) && time < self.end
            }
        }
    }
}

/// Warns of windows that look shut and are wide open.
///
/// It takes the raw spec, because the typed one cannot tell an empty list of days from none.
pub(super) fn doubtful_windows(spec: &Value) -> Vec<Diagnostic> {
    let warning = |field: FieldPath, problem: &str, remedy: &str| Diagnostic {
        severity: Severity::Warning,
        ..fault(field, problem.into(), remedy)
    };
    let mut warnings = Vec::new();
    let windows = spec["windows"].as_array().into_iter().flatten();
    for (index, window) in windows.enumerate() {
        let at = FieldPath::spec().key("windows").index(index, None);
        if window["start"] == window["end"] {
            warnings.push(warning(
                at.key("end"),
                "it equals start, so the window is open for 24 hours",
                "write a later time; to stop rollouts, pause the pool or add a freeze",
            ));
        }
        if window["days"].as_array().is_some_and(Vec::is_empty) {
            warnings.push(warning(
                at.key("days"),
                "it is empty, so the window opens every day",
                "name the days, or leave days out; to stop rollouts, pause the pool or add a freeze",
            ));
        }
    }
    warnings
}

impl Schedule {
    pub(super) fn new(spec: &RolloutPolicySpec) -> Result<Self, Diagnostic> {
        let zone = TimeZone::get(&spec.time_zone)
            .ok()
            .filter(|zone| !zone.is_unknown())
            .ok_or_else(|| {
                let problem = format!("{} is not a time zone", quoted(&spec.time_zone));
                fault(
                    FieldPath::spec().key("timeZone"),
                    problem,
                    "write an IANA name, such as Europe/Berlin or UTC",
                )
            })?;
        let wrong = |list, index, key, text: &str, remedy| {
            fault(
                FieldPath::spec().key(list).index(index, None).key(key),
                format!("{} is invalid", quoted(text)),
                remedy,
            )
        };
        let windows = spec.windows.iter().enumerate().map(|(index, window)| {
            let time = |key, text: &str| {
                let time = Time::strptime("%H:%M", text)
                    .ok()
                    .filter(|_| text.len() == 5);
                time.ok_or_else(|| {
                    wrong(
                        "windows",
                        index,
                        key,
                        text,
                        "write a time from \"00:00\" to \"23:59\"",
                    )
                })
            };
            let days = window.days.iter().map(|day| *day as i8).collect();
            Ok(Window {
                days,
                start: time("start", &window.start)?,
                end: time("end", &window.end)?,
            })
        });
        let freezes = spec.freezes.iter().enumerate().map(|(index, freeze)| {
            let instant = |key, text: &str, days: i8| {
                let day = Date::strptime("%F", text)
                    .and_then(|day| day.checked_add(days.days()))
                    .map(DateTime::from);
                let instant = day
                    .or_else(|_| DateTime::strptime("%FT%H:%M", text))
                    .and_then(|at| zone.to_timestamp(at));
                instant.map_err(|_| {
                    wrong(
                        "freezes",
                        index,
                        key,
                        text,
                        "write a date such as 2027-12-20 or 2027-12-20T16:00",
                    )
                })
            };
            let span = instant("from", &freeze.from, 0)?..instant("until", &freeze.until, 1)?;
            match span.is_empty() {
                true => Err(wrong(
                    "freezes",
                    index,
                    "until",
                    &freeze.until,
                    "write a date that is not before from",
                )),
                false => Ok(Freeze {
                    span,
                    reason: freeze.reason.clone(),
                }),
            }
        });
        Ok(Self {
            windows: windows.collect::<Result<_, _>>()?,
            freezes: freezes.collect::<Result<_, _>>()?,
            zone,
        })
    }

    /// Why no node may start at this time, if none may.
    pub fn shut(&self, now: Timestamp) -> Option<Shut> {
        if self.is_open(now) {
            return None;
        }
        let step = |at: &Timestamp| {
            self.freeze(*at)
                .map(|freeze| freeze.span.end)
                .or_else(|| self.next_start(*at))
        };
        let until = std::iter::successors(Some(now), step)
            .take(MOST_STEPS)
            .find(|at| self.is_open(*at));
        Some(Shut {
            freeze: self.freeze(now).map(|freeze| freeze.reason.clone()),
            until,
        })
    }

    /// A time as the policy's author reads it.
    pub fn show(&self, time: Timestamp) -> String {
        time.to_zoned(self.zone.clone())
            .strftime("%a %F %H:%M:%S %Z")
            .to_string()
    }

    fn freeze(&self, at: Timestamp) -> Option<&Freeze> {
        self.freezes.iter().find(|freeze| freeze.span.contains(&at))
    }

    fn is_open(&self, at: Timestamp) -> bool {
        let wall = self.zone.to_datetime(at);
        self.freeze(at).is_none()
            && (self.windows.is_empty() || self.windows.iter().any(|window| window.covers(wall)))
    }

    /// The next time at which a window could open: when the clock shows a start, or is changed.
    fn next_start(&self, after: Timestamp) -> Option<Timestamp> {
        let days = self.zone.to_datetime(after).date().series(1.day()).take(2);
        let starts = days.flat_map(|day| {
            self.windows
                .iter()
                .map(move |window| day.to_datetime(window.start))
        });
        let instants = starts
            .map(|start| self.zone.to_ambiguous_timestamp(start))
            .flat_map(|at| [at.earlier(), at.later()]);
        let change = self
            .zone
            .following(after)
            .next()
            .map(|change| change.timestamp());
        instants
            .flatten()
            .chain(change)
            .filter(|at| *at > after)
            .min()
    }
}

#[cfg(test)]
mod tests {
    use jiff::SignedDuration;
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;

    const DAYS: [&str; 7] = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];

    fn schedule(spec: Value) -> Schedule {
        Schedule::new(&serde_json::from_value(spec).unwrap()).unwrap()
    }

    fn opens(schedule: &Schedule, now: &str) -> String {
        schedule
            .shut(now.parse().unwrap())
            .map_or("now".into(), |shut| shut.until.unwrap().to_string())
    }

    #[test]
    fn the_wall_clock_decides_when_it_is_changed() {
        let berlin = |start, end| {
            schedule(
                json!({"timeZone": "Europe/Berlin", "windows": [{"days": ["Sun"], "start": start, "end": end}]}),
            )
        };
        // On 28 March 2027 it goes from 02:00 to 03:00, and on 31 October from 03:00 to 02:00.
        assert_eq!(
            opens(&berlin("02:30", "04:00"), "2027-03-27T12:00:00Z"),
            "2027-03-28T01:00:00Z"
        );
        assert_eq!(
            opens(&berlin("02:00", "03:00"), "2027-03-27T12:00:00Z"),
            "2027-04-04T00:00:00Z"
        );
        assert_eq!(
            opens(&berlin("02:15", "02:30"), "2027-10-30T12:00:00Z"),
            "2027-10-31T00:15:00Z"
        );
        assert_eq!(
            opens(&berlin("02:15", "02:30"), "2027-10-31T00:30:00Z"),
            "2027-10-31T01:15:00Z"
        );
        assert_eq!(
            opens(&berlin("22:00", "02:00"), "2027-01-04T00:59:59Z"),
            "now"
        );
    }

    #[test]
    fn a_freeze_takes_its_last_day_too_and_ends_at_the_next_window() {
        let freezes =
            json!([{"from": "2027-12-20T16:00", "until": "2028-01-01", "reason": "sales"}]);
        let frozen = schedule(json!({"timeZone": "Asia/Tokyo", "freezes": freezes}));
        assert_eq!(
            [
                opens(&frozen, "2027-12-20T06:59:59Z"),
                opens(&frozen, "2027-12-20T07:00:00Z")
            ],
            ["now", "2028-01-01T15:00:00Z"]
        );
        let both = schedule(
            json!({"freezes": freezes, "windows": [{"days": ["Sat"], "start": "10:00", "end": "12:00"}]}),
        );
        assert_eq!(opens(&both, "2027-12-19T00:00:00Z"), "2028-01-08T10:00:00Z");
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 300, rng_seed: proptest::test_runner::RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default()
        })]

        /// The model paints each window on a week of quarter hours, and walks through time in those.
        #[test]
        fn windows_agree_with_a_painted_week_across_midnight_its_end_and_both_changes_of_the_clock(
            windows in prop::collection::vec((prop::collection::btree_set(0..7usize, 1..3), prop_oneof![0..16usize, 0..96usize], 0..96usize), 1..3),
            (zone, change) in prop::sample::select(vec![
                ("Europe/Berlin", "2027-03-28T01:00:00Z"), ("Europe/Berlin", "2027-10-31T01:00:00Z"),
                ("America/Santiago", "2027-04-04T03:00:00Z"), ("America/Santiago", "2027-09-05T04:00:00Z"),
                ("Australia/Lord_Howe", "2027-04-03T15:00:00Z"), ("Australia/Lord_Howe", "2027-10-02T15:30:00Z"),
            ]),
            offset in prop_oneof![-8..8i64, -200..200i64],
        ) {
            let mut week = [false; 7 * 96];
            for (days, start, end) in &windows {
                let length = (end + 95 - start) % 96 + 1;
                days.iter().for_each(|day| (0..length).for_each(|step| week[(day * 96 + start + step) % (7 * 96)] = true));
            }
            let clock = |quarter: &usize| format!("{:02}:{:02}", quarter / 4, quarter % 4 * 15);
            let spec = |(days, start, end): &(std::collections::BTreeSet<usize>, _, _)| {
                json!({"days": Value::from_iter(days.iter().map(|day| DAYS[*day])), "start": clock(start), "end": clock(end)})
            };
            let schedule = schedule(json!({"timeZone": zone, "windows": Value::from_iter(windows.iter().map(spec))}));
            let is_painted = |at: &Timestamp| {
                let wall = schedule.zone.to_datetime(*at);
                week[wall.weekday().to_monday_zero_offset() as usize * 96 + wall.hour() as usize * 4 + wall.minute() as usize / 15]
            };
            let at = |quarters| change.parse::<Timestamp>().unwrap() + SignedDuration::from_mins(15 * quarters);
            let opening = (offset..).map(at).find(is_painted).filter(|opening| *opening != at(offset));
            prop_assert_eq!(schedule.shut(at(offset)).map(|shut| shut.until.unwrap()), opening);
        }
    }
}
