//! The syntax of scopes, and which scope lies inside which.

pub(super) fn is_wildcard(scope: &str) -> bool {
    scope.starts_with("*.")
}

/// Whether every image in `inner` is in `outer` too.
pub(super) fn is_inside(inner: &str, outer: &str) -> bool {
    if let Some(rest) = inner.strip_prefix(outer)
        && (rest.is_empty() || rest.starts_with('/'))
    {
        return true;
    }
    let host = inner.split(['/', ':']).next().unwrap_or_default();
    is_wildcard(outer) && host.ends_with(&outer[1..])
}

/// The loose rule for the lists of the Image config: only the place of a wildcard is checked.
pub(super) fn is_valid_in_list(scope: &str) -> bool {
    match scope.strip_prefix("*.") {
        Some(domain) => !domain.contains(['/', '@', ':', '*']),
        None => !scope.is_empty() && !scope.contains('*'),
    }
}

pub(super) fn is_valid_source(source: &str) -> bool {
    match source.strip_prefix("*.") {
        Some(domain) => is_host_name(domain),
        None => is_valid_mirror(source),
    }
}

/// A host, with an optional port and an optional repository. There is no scheme, tag or digest.
pub(super) fn is_valid_mirror(mirror: &str) -> bool {
    let mut parts = mirror.split('/');
    let registry = parts.next().unwrap_or_default();
    let (host, port) = registry.split_once(':').unwrap_or((registry, "443"));
    let is_port = !port.is_empty() && port.bytes().all(|byte| byte.is_ascii_digit());
    is_host_name(host) && is_port && parts.all(is_repository_part)
}

fn is_host_name(name: &str) -> bool {
    name.split('.').all(|label| is_word(label, &['-']))
}

fn is_repository_part(part: &str) -> bool {
    is_word(part, &['-', '.', '_']) && !part.contains(char::is_uppercase)
}

/// Letters and digits, with these separators anywhere but at the ends.
fn is_word(text: &str, separators: &[char]) -> bool {
    let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || separators.contains(&letter);
    !text.is_empty()
        && text.chars().all(is_allowed)
        && !text.starts_with(separators)
        && !text.ends_with(separators)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scope_is_inside_its_parents_and_the_wildcards_of_its_host() {
        assert!(is_inside("a.example.com/b", "a.example.com"));
        assert!(is_inside("a.example.com:5000/b", "*.example.com"));
        assert!(!is_inside("a.example.com/bc", "a.example.com/b"));
        assert!(!is_inside("a.example.com:5000", "a.example.com"));
        assert!(!is_inside("other.org/a.example.com", "*.example.com"));
    }

    #[test]
    fn a_mirror_has_no_scheme_tag_or_wildcard() {
        assert!(is_valid_mirror("Mirror.example.com:8443/a_b/c-d"));
        for mirror in [
            "https://a.org",
            "a.org/b:1",
            "a.org/",
            "*.a.org",
            "a.org/B",
            "",
        ] {
            assert!(!is_valid_mirror(mirror), "{mirror}");
        }
    }
}
