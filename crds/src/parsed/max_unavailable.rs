//! How many nodes of a pool, and of the control plane, may be unavailable at once.

use std::fmt;

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::validate::field_error;
use crate::diagnostic::{Diagnostic, FieldPath, quoted};

/// A pool's validated `maxUnavailable`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MaxUnavailable(Amount);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Amount {
    Nodes(usize),
    Percent(usize),
}

impl MaxUnavailable {
    /// Validates a `maxUnavailable`. If the field is absent, one node may be unavailable.
    pub fn new(max_unavailable: Option<&IntOrString>) -> Result<Self, Diagnostic> {
        let amount = match max_unavailable {
            None => Amount::Nodes(1),
            Some(IntOrString::Int(nodes)) => match usize::try_from(*nodes) {
                Ok(nodes) => Amount::Nodes(nodes),
                Err(_) => return Err(invalid_value(&nodes.to_string())),
            },
            Some(IntOrString::String(text)) => match parse_percentage(text) {
                Some(percent) => Amount::Percent(percent),
                None => return Err(invalid_value(&quoted(text))),
            },
        };
        Ok(Self(amount))
    }

    /// Parses a number such as `3`, or a percentage such as `10%`, as they are displayed. Returns
    /// `None` for anything else, and for zero, which would be taken for one.
    pub fn parse(text: &str) -> Option<Self> {
        let amount = match parse_percentage(text) {
            Some(percent) => Amount::Percent(percent),
            None => Amount::Nodes(text.parse().ok()?),
        };
        let is_zero = matches!(amount, Amount::Nodes(0) | Amount::Percent(0));
        (!is_zero).then_some(Self(amount))
    }

    /// How many nodes may be unavailable in a pool of `pool_size` nodes.
    ///
    /// A percentage rounds down, and the result is at least 1.
    pub fn for_pool_size(self, pool_size: usize) -> usize {
        let nodes = match self.0 {
            Amount::Nodes(nodes) => nodes,
            Amount::Percent(percent) => pool_size * percent / 100,
        };
        nodes.max(1)
    }
}

impl fmt::Display for MaxUnavailable {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Amount::Nodes(nodes) => write!(formatter, "{nodes}"),
            Amount::Percent(percent) => write!(formatter, "{percent}%"),
        }
    }
}

fn parse_percentage(text: &str) -> Option<usize> {
    let number = text.strip_suffix('%')?;
    let percent = number.parse().ok()?;
    if percent > 100 {
        return None;
    }
    Some(percent)
}

fn invalid_value(value: &str) -> Diagnostic {
    field_error(
        FieldPath::spec().key("maxUnavailable"),
        format!("{value} is invalid"),
        "write a number without quotes, such as 2, or a percentage up to \"100%\"",
    )
}

/// How many nodes may be unavailable in a control plane of this many `nodes`.
///
/// The cap keeps a majority of etcd's members up. It is at least 1 all the same, because a control
/// plane of one or two nodes could otherwise never update.
pub fn control_plane_cap(nodes: usize) -> usize {
    let largest_minority = nodes.saturating_sub(1) / 2;
    largest_minority.max(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_is_parsed_as_it_is_displayed() {
        for text in ["1", "250", "10%", "100%"] {
            assert_eq!(MaxUnavailable::parse(text).unwrap().to_string(), text);
        }
        for text in ["", "0", "0%", "-1", "101%", "1.5", "%"] {
            assert_eq!(MaxUnavailable::parse(text), None, "{text}");
        }
    }

    fn from_text(text: &str) -> Result<MaxUnavailable, Diagnostic> {
        MaxUnavailable::new(Some(&IntOrString::String(text.into())))
    }

    fn from_number(number: i32) -> Result<MaxUnavailable, Diagnostic> {
        MaxUnavailable::new(Some(&IntOrString::Int(number)))
    }

    #[test]
    fn a_percentage_rounds_down_but_not_below_one() {
        let ten_percent = from_text("10%").unwrap();

        assert_eq!(ten_percent.for_pool_size(9), 1);
        assert_eq!(ten_percent.for_pool_size(19), 1);
        assert_eq!(ten_percent.for_pool_size(20), 2);
        assert_eq!(ten_percent.for_pool_size(5000), 500);
    }

    #[test]
    fn zero_and_absent_both_mean_one() {
        assert_eq!(from_number(0).unwrap().for_pool_size(10), 1);
        assert_eq!(MaxUnavailable::new(None).unwrap().for_pool_size(10), 1);
    }

    #[test]
    fn a_malformed_or_negative_value_is_refused() {
        for text in ["2", "ten%", "-5%", "101%", "1.5%", ""] {
            assert!(from_text(text).is_err(), "{text}");
        }
        assert!(from_number(-1).is_err());
    }

    #[test]
    fn the_control_plane_keeps_its_majority() {
        let sizes = [0, 1, 2, 3, 4, 5, 6, 7];

        assert_eq!(sizes.map(control_plane_cap), [1, 1, 1, 1, 1, 2, 2, 3]);
    }
}
