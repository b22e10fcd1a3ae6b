//! Reads a duration as the kubelet does, such as `1m30s`.

/// Each unit, with its length in seconds.
const UNITS: [(&str, f64); 7] = [
    ("ns", 1e-9),
    ("us", 1e-6),
    ("µs", 1e-6),
    ("ms", 1e-3),
    ("s", 1.0),
    ("m", 60.0),
    ("h", 3600.0),
];

/// The seconds in a duration of the Go language, which is `0`, or numbers that each have a unit,
/// with an optional sign in front. Any other text gives `None`.
pub fn parse_go_duration(text: &str) -> Option<f64> {
    let sign = if text.starts_with('-') { -1.0 } else { 1.0 };
    let mut rest = text.strip_prefix(['-', '+']).unwrap_or(text);
    if rest == "0" {
        return Some(0.0);
    }

    let mut seconds = 0.0;
    loop {
        let unit_start = rest.find(|character| !is_part_of_number(character))?;
        let (number, after_number) = rest.split_at(unit_start);
        let unit_end = after_number
            .find(is_part_of_number)
            .unwrap_or(after_number.len());
        let (unit, after_unit) = after_number.split_at(unit_end);

        let (_, unit_seconds) = UNITS.iter().find(|(name, _)| *name == unit)?;
        seconds += number.parse::<f64>().ok()? * unit_seconds;
        if after_unit.is_empty() {
            return Some(sign * seconds);
        }
        rest = after_unit;
    }
}

fn is_part_of_number(character: char) -> bool {
    character.is_ascii_digit() || character == '.'
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_parts_add_up_and_each_needs_a_unit() {
        assert_eq!(parse_go_duration("1h1m0.5s"), Some(3660.5));
        assert_eq!(parse_go_duration("-2s"), Some(-2.0));
        assert_eq!(parse_go_duration("0"), Some(0.0));
        for text in ["", "5", "1m5", "1d", "5 s", "s"] {
            assert_eq!(parse_go_duration(text), None, "{text}");
        }
    }
}
