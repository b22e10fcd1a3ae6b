//! What a NodeConfig or a role may be called.

/// The name stands in comment lines on hosts, and in the names of MachineConfigs.
pub(super) const MAX_NAME_BYTES: usize = 63;

/// Whether a text can be both a label's value and a part of an object's name.
pub(super) fn is_name(text: &str) -> bool {
    let is_word = |word: &str| {
        let is_allowed = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
        !word.is_empty() && word.trim_matches('-') == word && word.bytes().all(is_allowed)
    };
    text.len() <= MAX_NAME_BYTES && text.split('.').all(is_word)
}
