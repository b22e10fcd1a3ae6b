//! `data:` URLs exactly as Ignition reads them.
//!
//! Browser-style parsers repair what Ignition refuses (a raw `#`, a space, unpadded base64), and would so write
//! altered files without complaint.

use base64::Engine;
use base64::engine::{GeneralPurpose, general_purpose};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};

/// Why a source cannot be decoded. No variant holds any of the contents.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum Error {
    #[error("the source is not a data: URL, and nodes fetch nothing")]
    Scheme,
    #[error("the data: URL does not begin with a media type and a comma")]
    Header,
    #[error("the data: URL has {what} at position {position}")]
    Character { what: &'static str, position: usize },
    #[error("the data: URL has a % at position {0} that two hex digits do not follow")]
    Escape(usize),
    #[error("the data: URL is not valid base64: {0}")]
    Base64(String),
}

impl Error {
    pub(crate) fn remedy(&self) -> &'static str {
        match self {
            Self::Scheme => "embed the contents, as data:;base64,<output of base64 -w0 FILE>",
            Self::Header => "begin it with \"data:,\" or \"data:;base64,\"",
            Self::Character { .. } => {
                "percent-encode it, or write data:;base64,<output of base64 -w0 FILE>"
            }
            Self::Escape(_) => "write %25 for a percent sign",
            Self::Base64(_) => "encode it again with base64 -w0, and keep it on one line",
        }
    }
}

/// Go's decoder, which Ignition uses, ignores stray bits in the last character.
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    general_purpose::PAD.with_decode_allow_trailing_bits(true),
);

const UNRESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'!')
    .remove(b'~')
    .remove(b'*')
    .remove(b'\'')
    .remove(b'(')
    .remove(b')');

/// A `data:` URL for these bytes: percent-encoded if they are text, so that people can read it, and base64 if not.
pub fn encode(bytes: &[u8]) -> String {
    match str::from_utf8(bytes) {
        Ok(_) => format!("data:,{}", percent_encode(bytes, UNRESERVED)),
        Err(_) => format!("data:;base64,{}", BASE64.encode(bytes)),
    }
}

pub(crate) fn decode(url: &str) -> Result<Vec<u8>, Error> {
    let rest = url.strip_prefix("data:").ok_or(Error::Scheme)?;
    let (base64, data) = split_header(rest).ok_or(Error::Header)?;
    let position = |offset: usize| url.len() - data.len() + offset + 1;
    if base64 {
        return BASE64.decode(data).map_err(|error| {
            Error::Base64(match error {
                base64::DecodeError::InvalidByte(offset, byte) => {
                    format!("it has {} at position {}", describe(byte), position(offset))
                }
                _ => "its length or padding is wrong".into(),
            })
        });
    }
    let bytes = data.as_bytes();
    for (offset, &byte) in bytes.iter().enumerate() {
        if !byte.is_ascii_graphic() || br##"<>#"{}|\^[]`"##.contains(&byte) {
            return Err(Error::Character {
                what: describe(byte),
                position: position(offset),
            });
        }
        if byte == b'%'
            && !matches!(bytes[offset + 1..], [a, b, ..] if a.is_ascii_hexdigit() && b.is_ascii_hexdigit())
        {
            return Err(Error::Escape(position(offset)));
        }
    }
    Ok(percent_decode_str(data).collect())
}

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

/// Splits `[type/subtype][;name=value]*[;base64],data` into whether it is base64, and the data.
fn split_header(mut rest: &str) -> Option<(bool, &str)> {
    const TYPES: [&str; 9] = [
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
    if !rest.starts_with([';', ',']) {
        TYPES.iter().find(|known| rest.starts_with(**known))?;
        rest = token(token(rest).1.strip_prefix('/')?).1;
    }
    while let Some(parameter) = rest.strip_prefix(';') {
        if let Some(data) = parameter.strip_prefix("base64,") {
            return Some((true, data));
        }
        let (name, after) = token(parameter);
        let value = after.strip_prefix('=').filter(|_| !name.is_empty())?;
        rest = match value.strip_prefix('"') {
            Some(quoted) => after_closing_quote(quoted)?,
            None => Some(token(value)).filter(|(value, _)| !value.is_empty())?.1,
        };
    }
    Some((false, rest.strip_prefix(',')?))
}

fn token(text: &str) -> (&str, &str) {
    text.split_at(
        text.find(|c: char| !c.is_ascii_graphic() || r#"()<>@,;:\"/[]?="#.contains(c))
            .unwrap_or(text.len()),
    )
}

fn after_closing_quote(text: &str) -> Option<&str> {
    let mut chars = text.chars();
    loop {
        match chars
            .next()
            .filter(|c| c.is_ascii() && !c.is_ascii_control())?
        {
            '"' => return Some(chars.as_str()),
            '\\' => drop(chars.next()?),
            _ => {}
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
