//! One maintenance window, in terms of the calendar and the wall clock.

use jiff::ToSpan;
use jiff::civil::{Date, DateTime, Time, Weekday};
use serde_json::Value;

use crate::diagnostic::{Diagnostic, FieldPath};
use crate::parsed::validate::{field_error, field_warning, invalid_text};
use crate::resources::rollout_policy::{Day, Window};

const DAYS_PER_WEEK: i8 = 7;

/// A validated [`Window`].
#[derive(Clone, Debug)]
pub(super) struct RecurringWindow {
    /// The days on which the window opens. If the list is empty, it opens every day.
    days: Vec<Weekday>,
    /// Which of those days in a month count. If the list is empty, all do.
    weeks: Vec<WeekOfMonth>,
    start: Time,
    /// An end that is not after the start is on the next day.
    end: Time,
}

impl RecurringWindow {
    pub(super) fn new(field: &FieldPath, window: &Window) -> Result<Self, Diagnostic> {
        let mut weeks = Vec::new();
        for (index, &number) in window.weeks.iter().enumerate() {
            weeks.push(WeekOfMonth::new(
                field.key("weeks").index(index, None),
                number,
            )?);
        }
        Ok(Self {
            days: window.days.iter().copied().map(weekday).collect(),
            weeks,
            start: parse_time_of_day(field.key("start"), &window.start)?,
            end: parse_time_of_day(field.key("end"), &window.end)?,
        })
    }

    pub(super) fn covers(&self, wall_clock: DateTime) -> bool {
        let today = wall_clock.date();
        let time = wall_clock.time();

        let closes_on_the_same_day = self.start < self.end;
        if closes_on_the_same_day {
            return self.opens_on(today) && (self.start..self.end).contains(&time);
        }

        let opened_today = self.opens_on(today) && time >= self.start;
        let opened_yesterday = today.yesterday().is_ok_and(|day| self.opens_on(day));
        opened_today || (opened_yesterday && time < self.end)
    }

    /// The times at which the window opens on this day and on later ones. The rarest window, on a
    /// fifth weekday, opens at least every 17 weeks, so the next one is always found soon.
    pub(super) fn starts_from(&self, first_day: Date) -> impl Iterator<Item = DateTime> {
        let days = first_day.series(1.day()).filter(|day| self.opens_on(*day));
        days.map(|day| day.to_datetime(self.start))
    }

    fn opens_on(&self, day: Date) -> bool {
        let is_its_weekday = self.days.is_empty() || self.days.contains(&day.weekday());
        let is_its_week = self.weeks.is_empty() || self.weeks.iter().any(|week| week.has(day));
        is_its_weekday && is_its_week
    }
}

/// Up to seven days of a month, among which no weekday occurs twice.
#[derive(Clone, Copy, Debug)]
enum WeekOfMonth {
    /// The first week has the days 1 to 7, and the fifth has those from the 29th.
    Nth(i32),
    /// The last seven days.
    Last,
}

impl WeekOfMonth {
    fn new(field: FieldPath, number: i32) -> Result<Self, Diagnostic> {
        match number {
            1..=5 => Ok(Self::Nth(number)),
            -1 => Ok(Self::Last),
            _ => Err(field_error(
                field,
                format!("{number} is not a week of a month"),
                "write 1 to 5 for the first to the fifth, or -1 for the last",
            )),
        }
    }

    fn has(self, date: Date) -> bool {
        match self {
            Self::Nth(number) => i32::from((date.day() - 1) / DAYS_PER_WEEK + 1) == number,
            Self::Last => date.days_in_month() - date.day() < DAYS_PER_WEEK,
        }
    }
}

fn weekday(day: Day) -> Weekday {
    match day {
        Day::Mon => Weekday::Monday,
        Day::Tue => Weekday::Tuesday,
        Day::Wed => Weekday::Wednesday,
        Day::Thu => Weekday::Thursday,
        Day::Fri => Weekday::Friday,
        Day::Sat => Weekday::Saturday,
        Day::Sun => Weekday::Sunday,
    }
}

fn parse_time_of_day(field: FieldPath, text: &str) -> Result<Time, Diagnostic> {
    match Time::strptime("%H:%M", text) {
        // `strptime` also takes `9:30`, which the CRD's pattern does not.
        Ok(time) if text.len() == "HH:MM".len() => Ok(time),
        _ => {
            let remedy = "write a time from \"00:00\" to \"23:59\"";
            Err(invalid_text(field, text, remedy))
        }
    }
}

/// Warns about windows that look as if they never open, but are open all day or every day.
///
/// This takes the spec as JSON, because the typed spec cannot tell an empty list from a
/// missing one.
pub(in crate::parsed) fn window_warnings(spec: &Value) -> Vec<Diagnostic> {
    let Some(windows) = spec["windows"].as_array() else {
        return Vec::new();
    };

    let mut warnings = Vec::new();
    for (index, window) in windows.iter().enumerate() {
        let field = FieldPath::spec().key("windows").index(index, None);
        if window["start"] == window["end"] {
            warnings.push(field_warning(
                field.key("end"),
                "it equals start, so the window is open for 24 hours",
                "write a later time; to stop rollouts, pause the pool or add a freeze",
            ));
        }
        if window["days"].as_array().is_some_and(Vec::is_empty) {
            warnings.push(field_warning(
                field.key("days"),
                "it is empty, so the window opens every day",
                "name the days, or leave days out; to stop rollouts, pause the pool or add a \
                 freeze",
            ));
        }
        if window["weeks"].as_array().is_some_and(Vec::is_empty) {
            warnings.push(field_warning(
                field.key("weeks"),
                "it is empty, so the window opens every week",
                "name the weeks, or leave weeks out; to stop rollouts, pause the pool or add a \
                 freeze",
            ));
        }
    }
    warnings
}
