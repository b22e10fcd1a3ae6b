//! `data:` URLs exactly as Ignition reads them.
//!
//! A browser-style parser repairs what Ignition refuses, such as a raw `#`, a space or unpadded
//! base64. With such a parser, nodes would get altered files and nobody would be told.

use base64::engine::{GeneralPurpose, general_purpose};
use base64::{DecodeError, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};

/// Why a source cannot be decoded. No variant holds any of the contents, which may be secret.
/// Positions count from 1, from the start of the URL.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum DataUrlError {
    #[error("the source is not a data: URL, and nodes fetch nothing")]
    Scheme,
    #[error("the data: URL does not begin with a media type and a comma")]
    Header,
    #[error("the data: URL has {what} at position {position}")]
    Character { what: &'static str, position: usize },
    #[error("the data: URL has a % at position {position} that two hex digits do not follow")]
    Escape { position: usize },
    #[error("the data: URL is not valid base64: it has {what} at position {position}")]
    Base64Character { what: &'static str, position: usize },
    #[error("the data: URL is not valid base64: its length or padding is wrong")]
    Base64Length,
}

impl DataUrlError {
    pub(crate) fn remedy(&self) -> &'static str {
        match self {
            Self::Scheme => "embed the contents, as data:;base64,<output of base64 -w0 FILE>",
            Self::Header => "begin it with \"data:,\" or \"data:;base64,\"",
            Self::Character { .. } => {
                "percent-encode it, or write data:;base64,<output of base64 -w0 FILE>"
            }
            Self::Escape { .. } => "write %25 for a percent sign",
            Self::Base64Character { .. } | Self::Base64Length => {
                "encode it again with base64 -w0, and keep it on one line"
            }
        }
    }
}

/// Go's decoder, which Ignition uses, ignores stray bits in the last character.
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    general_purpose::PAD.with_decode_allow_trailing_bits(true),
);

/// The ASCII characters that [`encode`] escapes: all but those that URLs leave unreserved.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'!')
    .remove(b'~')
    .remove(b'*')
    .remove(b'\'')
    .remove(b'(')
    .remove(b')');

/// The visible ASCII characters that Ignition accepts in the data only when they are escaped.
const MUST_BE_ESCAPED: &[u8] = br##"<>#"{}|\^[]`"##;

/// The visible ASCII characters that end a token in a media type.
const TOKEN_DELIMITERS: &str = r#"()<>@,;:\"/[]?="#;

/// The beginnings of the media types that Ignition accepts.
const MEDIA_TYPE_PREFIXES: [&str; 9] = [
    "text",
    "image",
    "audio",
    "video",
    "application",
    "message",
    "multipart",
    "x-",
    "X-",
];

/// A `data:` URL for these bytes. Text is percent-encoded, so that people can still read it, and
/// anything else is base64.
pub fn encode(bytes: &[u8]) -> String {
    match str::from_utf8(bytes) {
        Ok(_) => format!("data:,{}", percent_encode(bytes, ESCAPED)),
        Err(_) => encode_as_base64(bytes),
    }
}

pub(crate) fn encode_as_base64(bytes: &[u8]) -> String {
    format!("data:;base64,{}", BASE64.encode(bytes))
}

pub(crate) fn decode(url: &str) -> Result<Vec<u8>, DataUrlError> {
    let after_scheme = url.strip_prefix("data:").ok_or(DataUrlError::Scheme)?;
    let body = skip_header(after_scheme).ok_or(DataUrlError::Header)?;

    let (Body::Base64(data) | Body::PercentEncoded(data)) = body;
    let first_position = url.len() - data.len() + 1;
    match body {
        Body::Base64(_) => decode_base64(data, first_position),
        Body::PercentEncoded(_) => decode_percent(data, first_position),
    }
}

/// The data that follows the header, in the encoding that the header names.
#[derive(Clone, Copy)]
enum Body<'a> {
    Base64(&'a str),
    PercentEncoded(&'a str),
}

fn decode_base64(data: &str, first_position: usize) -> Result<Vec<u8>, DataUrlError> {
    match BASE64.decode(data) {
        Ok(bytes) => Ok(bytes),
        Err(DecodeError::InvalidByte(offset, byte)) => Err(DataUrlError::Base64Character {
            what: describe(byte),
            position: first_position + offset,
        }),
        Err(_) => Err(DataUrlError::Base64Length),
    }
}

fn decode_percent(data: &str, first_position: usize) -> Result<Vec<u8>, DataUrlError> {
    let bytes = data.as_bytes();
    for (offset, &byte) in bytes.iter().enumerate() {
        let position = first_position + offset;
        if !byte.is_ascii_graphic() || MUST_BE_ESCAPED.contains(&byte) {
            let what = describe(byte);
            return Err(DataUrlError::Character { what, position });
        }
        if byte == b'%' && !starts_with_two_hex_digits(&bytes[offset + 1..]) {
            return Err(DataUrlError::Escape { position });
        }
    }
    Ok(percent_decode_str(data).collect())
}

fn starts_with_two_hex_digits(bytes: &[u8]) -> bool {
    matches!(bytes, [high, low, ..] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit())
}

/// Names the kind of a byte without quoting it.
fn describe(byte: u8) -> &'static str {
    match byte {
        b' ' => "a space",
        b'\n' | b'\r' => "a line break",
        b'#' => "a #",
        b'{' | b'}' => "a brace (an unrendered template?)",
        0x80.. => "a character outside ASCII",
        _ => "a character that is not allowed",
    }
}

/// Skips `[type/subtype][;name=value]*[;base64],`.
///
/// Like the other `skip_` functions, it returns what follows, or `None` if the text is malformed.
fn skip_header(mut rest: &str) -> Option<Body<'_>> {
    if !rest.starts_with([';', ',']) {
        rest = skip_media_type(rest)?;
    }
    while let Some(parameter) = rest.strip_prefix(';') {
        if let Some(data) = parameter.strip_prefix("base64,") {
            return Some(Body::Base64(data));
        }
        rest = skip_parameter(parameter)?;
    }
    rest.strip_prefix(',').map(Body::PercentEncoded)
}

/// Skips `type/subtype`. The subtype may be empty.
fn skip_media_type(text: &str) -> Option<&str> {
    if !MEDIA_TYPE_PREFIXES
        .iter()
        .any(|prefix| text.starts_with(prefix))
    {
        return None;
    }
    let subtype = skip_token(text)?.strip_prefix('/')?;
    Some(subtype.trim_start_matches(is_token_character))
}

/// Skips `name=value` or `name="value"`.
fn skip_parameter(text: &str) -> Option<&str> {
    let value = skip_token(text)?.strip_prefix('=')?;
    match value.strip_prefix('"') {
        Some(quoted) => skip_to_closing_quote(quoted),
        None => skip_token(value),
    }
}

/// Skips a token, which must not be empty.
fn skip_token(text: &str) -> Option<&str> {
    if !text.starts_with(is_token_character) {
        return None;
    }
    Some(text.trim_start_matches(is_token_character))
}

fn is_token_character(character: char) -> bool {
    character.is_ascii_graphic() && !TOKEN_DELIMITERS.contains(character)
}

fn skip_to_closing_quote(text: &str) -> Option<&str> {
    let mut characters = text.chars();
    loop {
        let character = characters.next()?;
        if !character.is_ascii() || character.is_ascii_control() {
            return None;
        }
        if character == '"' {
            return Some(characters.as_str());
        }
        if character == '\\' {
            // A backslash escapes any character, even a quote.
            characters.next()?;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decodes_what_ignition_decodes() {
        for (url, expected) in [
            ("data:,", ""),
            ("data:,a+b%20c%0a,d?e=f", "a+b c\n,d?e=f"),
            ("data:;base64,aGk=", "hi"),
            ("data:;base64,aGl=", "hi"),
            ("data:text/plain;charset=utf-8;base64,aGk=", "hi"),
            (r#"data:text/plain;note="a,\"b",hi"#, "hi"),
        ] {
            assert_eq!(decode(url).as_deref(), Ok(expected.as_bytes()), "{url}");
        }
    }

    #[test]
    fn refuses_what_a_browser_would_repair() {
        for url in [
            "data:,a#b",
            "data:,a\tb",
            "data:,a\n",
            "data:,a b",
            "data:,é",
            "data:,{{x}}",
            "data:,100%",
            "data:,%zz",
            "data:;base64,aGk",
            "data:;base64,aG k=",
            "data:;base64,aGk%3D",
            "data:;base64,aGk=\n",
            "DATA:,a",
            "data:hi",
            "data:plain/text,hi",
            "data:;base32,hi",
            "data:text/plain; charset=utf-8,hi",
        ] {
            assert!(decode(url).is_err(), "{url}");
        }
    }

    #[test]
    fn every_byte_survives_encoding() {
        let all: Vec<u8> = (0..=255).collect();
        for bytes in [&all[..128], &all[..], "é".as_bytes()] {
            assert_eq!(decode(&encode(bytes)).unwrap(), bytes);
        }
    }
}
