//! Turns bytes into text.
//!
//! A file is UTF-8 unless it begins with the byte order mark of UTF-16, as a file written by
//! PowerShell's `>` does.

use encoding_rs::{DecoderResult, UTF_8};

const BYTE_ORDER_MARK: char = '\u{feff}';

/// Why some bytes are not text. Lines count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DecodeError {
    /// A sequence of bytes is not valid in the file's encoding.
    #[error("line {line} is not text; save the file as UTF-8")]
    Malformed {
        /// The line of the first such sequence.
        line: usize,
    },
    /// The text has a NUL character. UTF-16 without a byte order mark ends up here, because it is
    /// read as UTF-8, and half of each of its ASCII characters is a zero byte.
    #[error(
        "line {line} has a NUL character, so the file is UTF-16 without a byte order mark, \
         or is not text; save the file as UTF-8"
    )]
    NulCharacter {
        /// The line of the first NUL.
        line: usize,
    },
}

impl DecodeError {
    /// The first line that is not text.
    pub fn line(&self) -> usize {
        match self {
            Self::Malformed { line } | Self::NulCharacter { line } => *line,
        }
    }
}

/// Decodes UTF-8, or UTF-16 that begins with a byte order mark.
pub fn decode_text(bytes: &[u8]) -> Result<String, DecodeError> {
    // The decoder switches to UTF-16 by itself if it finds that encoding's byte order mark. It
    // stops at the first malformed sequence, so the text then ends on the faulty line.
    let mut decoder = UTF_8.new_decoder();
    let capacity = decoder.max_utf8_buffer_length_without_replacement(bytes.len());
    let mut text = String::with_capacity(capacity.unwrap_or_default());
    let (result, _) = decoder.decode_to_string_without_replacement(bytes, &mut text, true);
    text.shrink_to_fit();

    if let Some((before_nul, _)) = text.split_once('\0') {
        let line = last_line_number(before_nul);
        return Err(DecodeError::NulCharacter { line });
    }
    if result != DecoderResult::InputEmpty {
        let line = last_line_number(&text);
        return Err(DecodeError::Malformed { line });
    }
    Ok(remove_marks_of_joined_files(text))
}

/// Files that were joined with `cat` keep a mark each, and the decoder removes only the first.
fn remove_marks_of_joined_files(text: String) -> String {
    if !text.contains(BYTE_ORDER_MARK) {
        return text;
    }
    text.trim_start_matches(BYTE_ORDER_MARK)
        .replace("\n\u{feff}", "\n")
}

fn last_line_number(text: &str) -> usize {
    text.split('\n').count()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
        text.encode_utf16().flat_map(to_bytes).collect()
    }

    #[test]
    fn a_byte_order_mark_selects_the_encoding() {
        let marked = "\u{feff}name: café\n";
        let little_endian = utf16(marked, u16::to_le_bytes);
        let big_endian = utf16(marked, u16::to_be_bytes);

        for bytes in [marked.as_bytes(), &little_endian, &big_endian] {
            assert_eq!(decode_text(bytes).unwrap(), "name: café\n");
        }
    }

    #[test]
    fn the_marks_of_joined_files_are_removed() {
        let joined = "\u{feff}\u{feff}a: 1\n\u{feff}b: 2\n";

        for bytes in [joined.as_bytes(), &utf16(joined, u16::to_le_bytes)] {
            assert_eq!(decode_text(bytes).unwrap(), "a: 1\nb: 2\n");
        }
    }

    #[test]
    fn utf16_without_a_mark_is_named_even_if_it_is_malformed_as_utf8() {
        for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
            let error = decode_text(&utf16("name: café\n", to_bytes)).unwrap_err();

            assert_eq!(error, DecodeError::NulCharacter { line: 1 });
        }
    }

    #[test]
    fn malformed_bytes_are_reported_with_their_line() {
        let latin1 = b"# ok\n# caf\xe9\n".to_vec();
        let mut truncated_utf16 = utf16("\u{feff}a\nb", u16::to_le_bytes);
        truncated_utf16.pop();

        for bytes in [latin1, truncated_utf16] {
            assert_eq!(decode_text(&bytes), Err(DecodeError::Malformed { line: 2 }));
        }
    }

    #[test]
    fn a_replacement_character_in_the_file_is_text() {
        assert_eq!(decode_text("\u{fffd}".as_bytes()).unwrap(), "\u{fffd}");
        assert_eq!(
            decode_text(b"\xef\xbf\xbd\n\xe9"),
            Err(DecodeError::Malformed { line: 2 })
        );
    }
}
