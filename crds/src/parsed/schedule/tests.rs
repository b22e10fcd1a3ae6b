//! Tests of windows and freezes, above all around changes of the clocks.

mod monthly;

use std::collections::BTreeSet;

use jiff::civil::DateTime;
use jiff::{SignedDuration, Timestamp};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::RolloutSchedule;

fn schedule(spec: Value) -> RolloutSchedule {
    RolloutSchedule::new(&serde_json::from_value(spec).unwrap()).unwrap()
}

fn sundays_in_berlin(start: &str, end: &str) -> RolloutSchedule {
    schedule(json!({
        "timeZone": "Europe/Berlin",
        "windows": [{"days": ["Sun"], "start": start, "end": end}],
    }))
}

fn new_year_freeze() -> Value {
    json!({"from": "2027-12-20T16:00", "until": "2028-01-01", "reason": "sales"})
}

/// The time at which the schedule next opens, or "now" if it is open.
fn opens(schedule: &RolloutSchedule, now: &str) -> String {
    match schedule.closed_period(now.parse().unwrap()) {
        Some(closed) => closed.until.unwrap().to_string(),
        None => "now".into(),
    }
}

// On 28 March 2027, Berlin's clocks go from 02:00 to 03:00.

#[test]
fn a_window_whose_start_is_skipped_opens_when_the_clocks_go_forward() {
    let schedule = sundays_in_berlin("02:30", "04:00");

    assert_eq!(
        opens(&schedule, "2027-03-27T12:00:00Z"),
        "2027-03-28T01:00:00Z"
    );
}

#[test]
fn a_window_that_is_skipped_whole_opens_a_week_later() {
    let schedule = sundays_in_berlin("02:00", "03:00");

    assert_eq!(
        opens(&schedule, "2027-03-27T12:00:00Z"),
        "2027-04-04T00:00:00Z"
    );
}

// On 31 October 2027, Berlin's clocks go from 03:00 to 02:00.

#[test]
fn a_window_in_the_repeated_hour_opens_twice() {
    let schedule = sundays_in_berlin("02:15", "02:30");

    assert_eq!(
        opens(&schedule, "2027-10-30T12:00:00Z"),
        "2027-10-31T00:15:00Z"
    );
    assert_eq!(
        opens(&schedule, "2027-10-31T00:30:00Z"),
        "2027-10-31T01:15:00Z"
    );
}

#[test]
fn a_window_stays_open_past_the_end_of_the_week() {
    let schedule = sundays_in_berlin("22:00", "02:00");

    assert_eq!(opens(&schedule, "2027-01-04T00:59:59Z"), "now");
}

#[test]
fn a_freeze_includes_its_last_day() {
    let schedule = schedule(json!({"timeZone": "Asia/Tokyo", "freezes": [new_year_freeze()]}));

    assert_eq!(opens(&schedule, "2027-12-20T06:59:59Z"), "now");
    assert_eq!(
        opens(&schedule, "2027-12-20T07:00:00Z"),
        "2028-01-01T15:00:00Z"
    );
}

#[test]
fn after_a_freeze_nodes_wait_for_the_next_window() {
    let schedule = schedule(json!({
        "freezes": [new_year_freeze()],
        "windows": [{"days": ["Sat"], "start": "10:00", "end": "12:00"}],
    }));

    assert_eq!(
        opens(&schedule, "2027-12-19T00:00:00Z"),
        "2028-01-08T10:00:00Z"
    );
}

const DAY_NAMES: [&str; 7] = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];
const QUARTERS_PER_DAY: usize = 96;
const QUARTERS_PER_WEEK: usize = 7 * QUARTERS_PER_DAY;

/// A window whose times are counted in quarter hours from midnight.
#[derive(Clone, Debug)]
struct QuarterWindow {
    /// Monday is 0.
    days: BTreeSet<usize>,
    start: usize,
    end: usize,
}

impl QuarterWindow {
    fn to_json(&self) -> Value {
        let days: Vec<_> = self.days.iter().map(|day| DAY_NAMES[*day]).collect();
        json!({"days": days, "start": time_of_day(self.start), "end": time_of_day(self.end)})
    }

    /// The number of quarter hours for which the window is open, from one to a whole day.
    fn length(&self) -> usize {
        (self.end + QUARTERS_PER_DAY - 1 - self.start) % QUARTERS_PER_DAY + 1
    }
}

fn time_of_day(quarter: usize) -> String {
    format!("{:02}:{:02}", quarter / 4, quarter % 4 * 15)
}

/// A simple model of a schedule, which says for each quarter hour of the week whether it is open.
struct WeekModel([bool; QUARTERS_PER_WEEK]);

impl WeekModel {
    fn new(windows: &[QuarterWindow]) -> Self {
        let mut is_open = [false; QUARTERS_PER_WEEK];
        for window in windows {
            for day in &window.days {
                let start = day * QUARTERS_PER_DAY + window.start;
                for quarter in start..start + window.length() {
                    is_open[quarter % QUARTERS_PER_WEEK] = true;
                }
            }
        }
        Self(is_open)
    }

    fn is_open(&self, wall_clock: DateTime) -> bool {
        let day = wall_clock.weekday().to_monday_zero_offset() as usize;
        let quarter = wall_clock.hour() as usize * 4 + wall_clock.minute() as usize / 15;
        self.0[day * QUARTERS_PER_DAY + quarter]
    }
}

/// A moment at which a time zone changes its clocks.
#[derive(Clone, Debug)]
struct ClockChange {
    time_zone: &'static str,
    time: Timestamp,
}

fn any_clock_change() -> impl Strategy<Value = ClockChange> {
    let mut changes = Vec::new();
    for (time_zone, time) in [
        ("Europe/Berlin", "2027-03-28T01:00:00Z"),
        ("Europe/Berlin", "2027-10-31T01:00:00Z"),
        // Santiago changes its clocks at midnight.
        ("America/Santiago", "2027-04-04T03:00:00Z"),
        ("America/Santiago", "2027-09-05T04:00:00Z"),
        // Lord Howe Island changes its clocks by half an hour.
        ("Australia/Lord_Howe", "2027-04-03T15:00:00Z"),
        ("Australia/Lord_Howe", "2027-10-02T15:30:00Z"),
    ] {
        let time = time.parse().unwrap();
        changes.push(ClockChange { time_zone, time });
    }
    prop::sample::select(changes)
}

prop_compose! {
    /// Half of the windows start before 04:00, since that is when clocks change.
    fn any_window()(
        days in prop::collection::btree_set(0..7usize, 1..3),
        start in prop_oneof![0..16usize, 0..QUARTERS_PER_DAY],
        end in 0..QUARTERS_PER_DAY,
    ) -> QuarterWindow {
        QuarterWindow { days, start, end }
    }
}

/// Checks the schedule's next opening against a walk through the model in quarter hours.
fn assert_agrees_with_model(windows: &[QuarterWindow], time_zone: &str, now: Timestamp) {
    let window_specs: Vec<_> = windows.iter().map(QuarterWindow::to_json).collect();
    let schedule = schedule(json!({"timeZone": time_zone, "windows": window_specs}));
    let model = WeekModel::new(windows);
    let mut opening = now;
    while !model.is_open(schedule.time_zone.to_datetime(opening)) {
        opening += SignedDuration::from_mins(15);
    }

    let closed = schedule.closed_period(now);

    if opening == now {
        assert_eq!(closed, None);
    } else {
        assert_eq!(closed.unwrap().until, Some(opening));
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 300,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn windows_agree_with_the_model_across_midnight_the_end_of_the_week_and_clock_changes(
        windows in prop::collection::vec(any_window(), 1..3),
        change in any_clock_change(),
        quarters_after_change in prop_oneof![-8..8i64, -200..200i64],
    ) {
        let now = change.time + SignedDuration::from_mins(15 * quarters_after_change);
        assert_agrees_with_model(&windows, change.time_zone, now);
    }
}
