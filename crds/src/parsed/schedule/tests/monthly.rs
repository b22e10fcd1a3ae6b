//! Tests of windows that open in only some weeks of a month.

use std::collections::BTreeSet;

use jiff::civil::{Date, Weekday, date};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, ToSpan};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::{QuarterWindow, any_window, opens, schedule};
use crate::parsed::schedule::{RolloutSchedule, window_warnings};

fn nights(days: &[&str], weeks: &[i32]) -> Value {
    json!({"windows": [{"days": days, "weeks": weeks, "start": "22:00", "end": "02:00"}]})
}

#[test]
fn the_second_tuesday_comes_once_a_month() {
    let schedule = schedule(nights(&["Tue"], &[2]));

    assert_eq!(
        opens(&schedule, "2027-01-05T23:00:00Z"),
        "2027-01-12T22:00:00Z"
    );
    assert_eq!(
        opens(&schedule, "2027-01-13T02:00:00Z"),
        "2027-02-09T22:00:00Z"
    );
}

#[test]
fn a_window_that_runs_past_midnight_belongs_to_the_day_on_which_it_opened() {
    // 31 January 2027 is a Sunday, and so is 7 February.
    let last = schedule(nights(&["Sun"], &[-1]));
    assert_eq!(opens(&last, "2027-02-01T01:00:00Z"), "now");

    let first = schedule(nights(&["Sun"], &[1]));
    assert_eq!(
        opens(&first, "2027-02-01T01:00:00Z"),
        "2027-02-07T22:00:00Z"
    );
    assert_eq!(opens(&first, "2027-02-08T01:00:00Z"), "now");
}

#[test]
fn without_days_every_day_of_that_week_counts() {
    let schedule = schedule(nights(&[], &[2]));

    assert_eq!(
        opens(&schedule, "2027-01-01T12:00:00Z"),
        "2027-01-08T22:00:00Z"
    );
    assert_eq!(opens(&schedule, "2027-01-14T23:00:00Z"), "now");
    assert_eq!(
        opens(&schedule, "2027-01-15T23:00:00Z"),
        "2027-02-08T22:00:00Z"
    );
}

#[test]
fn a_fifth_tuesday_is_found_months_away_however_many_windows_there_are() {
    let mut windows = Vec::new();
    for minute in 0..50 {
        let start = format!("02:{minute:02}");
        windows.push(json!({"days": ["Tue"], "weeks": [5], "start": start, "end": "05:00"}));
    }
    let freeze = json!({"from": "2027-06-29", "until": "2027-06-29"});
    let schedule = schedule(json!({"windows": windows, "freezes": [freeze]}));

    assert_eq!(
        opens(&schedule, "2027-03-31T00:00:00Z"),
        "2027-08-31T02:00:00Z"
    );
}

#[test]
fn a_week_that_no_month_has_is_an_error_and_an_empty_list_gets_a_warning() {
    for week in [0, 6, -2] {
        let spec = serde_json::from_value(nights(&["Tue"], &[1, week])).unwrap();
        let error = RolloutSchedule::new(&spec).unwrap_err();
        assert_eq!(error.field.to_string(), "spec.windows[0].weeks[1]");
    }

    let warnings = window_warnings(&nights(&["Tue"], &[]));
    assert_eq!(warnings.len(), 1);
    assert_eq!(warnings[0].field.to_string(), "spec.windows[0].weeks");
}

/// The days on which a window opens, by the calendar library's own count of weekdays.
fn opening_days(window: &QuarterWindow, weeks: &BTreeSet<i8>) -> BTreeSet<Date> {
    let mut days = BTreeSet::new();
    for month in date(2026, 12, 1).series(1.month()).take(32) {
        for &day in &window.days {
            let weekday = Weekday::from_monday_zero_offset(day as i8).unwrap();
            for &week in weeks {
                days.extend(month.nth_weekday_of_month(week, weekday).ok());
            }
        }
    }
    days
}

/// Walks from `now` in quarter hours until the wall clock is inside one of the openings.
fn first_open_time(
    window: &QuarterWindow,
    weeks: &BTreeSet<i8>,
    zone: &TimeZone,
    now: Timestamp,
) -> Timestamp {
    let mut open_quarters = BTreeSet::new();
    for day in opening_days(window, weeks) {
        for quarter in window.start..window.start + window.length() {
            open_quarters
                .insert(day.at(0, 0, 0, 0) + SignedDuration::from_mins(15 * quarter as i64));
        }
    }
    let mut time = now;
    while !open_quarters.contains(&zone.to_datetime(time)) {
        time += SignedDuration::from_mins(15);
    }
    time
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 150,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn monthly_windows_agree_with_the_calendar(
        window in any_window(),
        weeks in prop::collection::btree_set(prop::sample::select(vec![-1i8, 1, 2, 3, 4, 5]), 1..3),
        zone in prop::sample::select(vec!["UTC", "Europe/Berlin", "America/Santiago"]),
        // The second of these two years has a 29 February.
        hours in 0..2 * 365 * 24i64,
    ) {
        let mut spec = window.to_json();
        spec["weeks"] = json!(weeks);
        let schedule = schedule(json!({"timeZone": zone, "windows": [spec]}));
        let new_year: Timestamp = "2027-01-01T00:00:00Z".parse().unwrap();
        let now = new_year + SignedDuration::from_hours(hours);

        let opening = schedule.closed_period(now).map_or(Some(now), |closed| closed.until);

        let expected = first_open_time(&window, &weeks, &schedule.time_zone, now);
        prop_assert_eq!(opening, Some(expected));
    }
}
