//! The one parser for lengths of time, which flags and RolloutPolicies share.

use std::time::Duration;

use jiff::SignedDuration;

/// Why a text is not a length of time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum InvalidDuration {
    /// The text is not made of numbers with units, or the numbers are too large.
    #[error("write a time with its unit, such as 90s or 2h")]
    Malformed,
    /// The text is well formed, but it is less than zero.
    #[error("write a time with its unit, such as 90s or 2h")]
    Negative,
}

/// Parses a length of time such as `90s`, `1h30m`, `2 hours` or `PT5M`.
///
/// Every number needs a unit, and the largest unit is the hour. There is no upper limit here,
/// because each caller has its own.
pub fn parse(text: &str) -> Result<Duration, InvalidDuration> {
    let Ok(signed) = text.parse::<SignedDuration>() else {
        return Err(InvalidDuration::Malformed);
    };
    Duration::try_from(signed).map_err(|_| InvalidDuration::Negative)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_long_and_iso_forms_are_accepted() {
        for (text, milliseconds) in [
            ("0s", 0),
            ("500ms", 500),
            ("1m30s", 90_000),
            ("1.5h", 5_400_000),
            ("2 hours", 7_200_000),
            ("PT5M", 300_000),
            ("100000h", 360_000_000_000),
        ] {
            let expected = Duration::from_millis(milliseconds);

            assert_eq!(parse(text), Ok(expected), "{text}");
        }
    }

    #[test]
    fn a_number_needs_a_unit_of_an_hour_or_less() {
        for text in ["", "0", "10", "1d", "soon"] {
            assert_eq!(parse(text), Err(InvalidDuration::Malformed), "{text}");
        }
    }

    #[test]
    fn a_negative_time_is_refused() {
        assert_eq!(parse("-1m"), Err(InvalidDuration::Negative));
    }
}
