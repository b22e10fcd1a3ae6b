//! How many nodes may be down at once.

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::spec::fault;
use crate::diagnostic::quoted;
use crate::diagnostic::{Diagnostic, FieldPath};

/// A pool's checked `maxUnavailable`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Budget(Amount);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Amount {
    Nodes(usize),
    Percent(usize),
}

impl Budget {
    /// Checks a `maxUnavailable`. Absent means 1.
    pub fn new(max_unavailable: Option<&IntOrString>) -> Result<Self, Diagnostic> {
        match max_unavailable {
            None => Ok(Amount::Nodes(1)),
            Some(IntOrString::Int(nodes)) => usize::try_from(*nodes)
                .map(Amount::Nodes)
                .map_err(|_| invalid(&nodes.to_string())),
            Some(IntOrString::String(text)) => {
                let percent = text
                    .strip_suffix('%')
                    .and_then(|number| number.parse().ok());
                percent
                    .filter(|percent| *percent <= 100)
                    .map(Amount::Percent)
                    .ok_or_else(|| invalid(&quoted(text)))
            }
        }
        .map(Self)
    }

    /// The budget of a pool with this many nodes. A percentage rounds down, and the least is 1.
    pub fn of(self, nodes: usize) -> usize {
        match self.0 {
            Amount::Nodes(count) => count,
            Amount::Percent(percent) => nodes * percent / 100,
        }
        .max(1)
    }
}

fn invalid(value: &str) -> Diagnostic {
    let remedy = "write a number without quotes, such as 2, or a percentage up to \"100%\"";
    fault(
        FieldPath::spec().key("maxUnavailable"),
        format!("{value} is invalid"),
        remedy,
    )
}

/// How many of this many control-plane nodes may be down: never so many that etcd loses its majority, but at
/// least one, or a small cluster could never update.
pub fn control_plane_cap(nodes: usize) -> usize {
    (nodes.saturating_sub(1) / 2).max(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn percent(text: &str) -> Result<Budget, Diagnostic> {
        Budget::new(Some(&IntOrString::String(text.into())))
    }

    #[test]
    fn a_percentage_rounds_down_and_nothing_goes_below_one() {
        assert_eq!(
            [9, 19, 20, 5000].map(|nodes| percent("10%").unwrap().of(nodes)),
            [1, 1, 2, 500]
        );
        assert_eq!(Budget::new(Some(&IntOrString::Int(0))).unwrap().of(10), 1);
        assert_eq!(Budget::new(None).unwrap().of(10), 1);
    }

    #[test]
    fn nonsense_is_refused_not_guessed_at() {
        for text in ["2", "ten%", "-5%", "101%", "1.5%", ""] {
            assert!(percent(text).is_err(), "{text}");
        }
        assert!(Budget::new(Some(&IntOrString::Int(-1))).is_err());
    }

    #[test]
    fn the_control_plane_keeps_its_majority() {
        assert_eq!(
            [0, 1, 2, 3, 4, 5, 6, 7].map(control_plane_cap),
            [1, 1, 1, 1, 1, 2, 2, 3]
        );
    }
}
