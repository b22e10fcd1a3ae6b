//! Takes out of a log whatever it quotes from private files.
//!
//! A program that chokes on a file often prints the offending line, or a part of it. Nothing says
//! which part of a private file is the secret, so any word that may have come from one is hidden.

use std::collections::HashSet;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use sha2::{Digest, Sha256};

/// A word is hidden if this many of its bytes in a row also stand in a private text.
const SHARED_RUN: usize = 6;

/// A shorter word is hidden if a private text has all of it, unless it is shorter even than this.
const SHORTEST_SECRET: usize = 3;

/// The length of MD5, the shortest hash in common use, in hex digits.
const SHORTEST_HASH: usize = 32;

const HIDDEN: &str = "***";

/// Knows which pieces of one log are private.
pub(crate) struct Redactor {
    /// Every piece of the log. A private text may be large, so only these are looked for in it.
    pieces: HashSet<Vec<u8>>,
    private: HashSet<Vec<u8>>,
    /// The short values that private texts assign. These are hidden even inside a longer word.
    short_values: HashSet<Vec<u8>>,
    /// Whether anything that looks like a hash is hidden, since it may be that of a secret.
    hides_hashes: bool,
}

impl Redactor {
    pub(crate) fn new(log: &[String]) -> Self {
        let mut pieces = HashSet::new();
        for word in log.iter().flat_map(|line| line.split_whitespace()) {
            pieces.extend(pieces_of(word.as_bytes()).map(<[u8]>::to_vec));
        }
        Self {
            pieces,
            private: HashSet::new(),
            short_values: HashSet::new(),
            hides_hashes: false,
        }
    }

    pub(crate) fn add_private(&mut self, text: &[u8]) {
        for line in text.split(|byte| *byte == b'\n') {
            let value = assigned_value(line);
            if (SHORTEST_SECRET..SHARED_RUN).contains(&value.len()) {
                self.short_values.insert(value.to_vec());
            }
        }
        for piece in pieces_of(text) {
            if self.pieces.contains(piece) && !self.private.contains(piece) {
                self.private.insert(piece.to_vec());
            }
        }
    }

    /// Adds the value of a Secret, which may not even show encoded or as a hash.
    pub(crate) fn add_secret(&mut self, value: &[u8]) {
        self.add_private(value);
        self.add_private(BASE64.encode(value).as_bytes());
        self.add_private(BASE64.encode(Sha256::digest(value)).as_bytes());
        self.hides_hashes = true;
    }

    /// Whether [`Self::redact`] would hide anything in a line.
    pub(crate) fn has_private_word(&self, line: &str) -> bool {
        line.split_whitespace()
            .any(|word| self.is_private(word.as_bytes()))
    }

    /// `line` must be one of the log's.
    pub(crate) fn redact(&self, line: &str) -> String {
        let mut words = Vec::new();
        for word in line.split_whitespace() {
            if !self.is_private(word.as_bytes()) {
                words.push(word);
            } else if words.last() != Some(&HIDDEN) {
                words.push(HIDDEN);
            }
        }
        words.join(" ")
    }

    fn is_private(&self, word: &[u8]) -> bool {
        let mut short_runs = (SHORTEST_SECRET..SHARED_RUN).flat_map(|length| word.windows(length));
        pieces_of(word).any(|piece| self.private.contains(piece))
            || short_runs.any(|run| self.short_values.contains(run))
            || (self.hides_hashes && has_hash(word))
    }
}

fn has_hash(word: &[u8]) -> bool {
    let mut runs = word.split(|byte| !byte.is_ascii_hexdigit());
    runs.any(|run| run.len() >= SHORTEST_HASH)
}

/// What follows the first `=` or `:` of a line, or else all of it, without quotes.
fn assigned_value(line: &[u8]) -> &[u8] {
    let parts = line.splitn(2, |byte| b"=:".contains(byte));
    match parts.last().unwrap_or_default().trim_ascii() {
        [b'"' | b'\'', value @ .., b'"' | b'\''] => value,
        value => value,
    }
}

/// Every run of [`SHARED_RUN`] bytes, and every shorter word. The text is split into words twice: at
/// all punctuation, for a secret that some follows, and only at separators, for one that has some.
fn pieces_of(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let plain_words = text.split(|byte| byte.is_ascii() && !byte.is_ascii_alphanumeric());
    let values = text.split(|byte| byte.is_ascii_whitespace() || b"=:,\"'".contains(byte));
    let short_words = plain_words
        .chain(values)
        .filter(|word| (SHORTEST_SECRET..SHARED_RUN).contains(&word.len()));
    text.windows(SHARED_RUN).chain(short_words)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn redacted(line: &str, private: &str) -> String {
        let mut redactor = Redactor::new(&[line.to_owned()]);
        redactor.add_private(private.as_bytes());
        redactor.redact(line)
    }

    #[test]
    fn a_secret_is_hidden_however_it_is_quoted() {
        let private = "token=s3cr3t-Value/9\npin: 4711\nkey='a$b#'\n";
        for (line, expected) in [
            ("bad line: token=s3cr3t-Value/9", "bad line: ***"),
            (
                "cannot parse \"s3cr3t-Va...\" at 1",
                "cannot parse *** at 1",
            ),
            ("dial https://u:s3cr3t-Value/9@db failed", "dial *** failed"),
            ("wrong (4711).", "wrong ***"),
            ("got a$b# here", "got *** here"),
            ("dial u:a$b#@h as x4711", "dial *** as ***"),
        ] {
            assert_eq!(redacted(line, private), expected);
        }
    }

    #[test]
    fn a_line_that_quotes_nothing_stays_whole() {
        let line = "listen tcp :80: address already in use";
        assert_eq!(redacted(line, "token=s3cr3t-Value/9"), line);
    }
}
