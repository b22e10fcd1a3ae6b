//! Validation of the `patching` section of a RolloutPolicy.

use jiff::SignedDuration;

use super::validate::{field_error, invalid_text, parse_timeout};
use crate::annotations::tasks::PatchScope;
use crate::diagnostic::{Diagnostic, FieldPath};
use crate::resources::rollout_policy::Patching;

// These limits repeat those of the CRD, because a file that is previewed meets no API server.
const MAX_PATTERNS: usize = 100;
const MAX_PATTERN_BYTES: usize = 100;

/// Which updates a pool's nodes install, and how often.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PatchSettings {
    /// Which updates count as patches.
    pub scope: PatchScope,
    /// The time from the beginning of one round to the beginning of the next. It is never zero.
    pub every: SignedDuration,
}

impl PatchSettings {
    pub(super) fn new(field: &FieldPath, patching: &Patching) -> Result<Self, Diagnostic> {
        let every = parse_timeout(field.key("every"), &patching.every)?;
        let scope = PatchScope {
            updates: patching.updates,
            include: validate_patterns(&field.key("include"), &patching.include)?,
            exclude: validate_patterns(&field.key("exclude"), &patching.exclude)?,
        };
        Ok(Self { scope, every })
    }
}

/// Returns the patterns sorted. A changed scope begins a new round, and a list that is merely in
/// another order must not do that.
fn validate_patterns(field: &FieldPath, patterns: &[String]) -> Result<Vec<String>, Diagnostic> {
    if patterns.len() > MAX_PATTERNS {
        let remedy = "list at most 100, and use * to match several packages";
        return Err(field_error(field.clone(), "it is too long", remedy));
    }
    for (index, pattern) in patterns.iter().enumerate() {
        if !is_package_pattern(pattern) {
            let remedy = "write a package's name, in which * stands for any text, such as nvidia-*";
            return Err(invalid_text(field.index(index, None), pattern, remedy));
        }
    }

    let mut sorted = patterns.to_vec();
    sorted.sort();
    sorted.dedup();
    Ok(sorted)
}

fn is_package_pattern(text: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.+*".contains(&byte);
    let begins_well = text.starts_with(|first: char| first.is_ascii_alphanumeric() || first == '*');
    begins_well && text.len() <= MAX_PATTERN_BYTES && text.bytes().all(is_allowed)
}
