//! From bytes to text: UTF-8, and UTF-16 as PowerShell's `>` writes it, each with or without a byte order mark.

/// Reads UTF-8 or UTF-16. Returns the text, or the number of the first line that is not text.
pub fn decode(bytes: Vec<u8>) -> Result<String, usize> {
    let mut text = match bytes[..] {
        // Without a mark, UTF-16 shows in the zero half of the first character, which in a manifest is ASCII.
        [0xff, 0xfe, ..] | [1..=255, 0, ..] => utf16(&bytes, u16::from_le_bytes)?,
        [0xfe, 0xff, ..] | [0, 1..=255, ..] => utf16(&bytes, u16::from_be_bytes)?,
        _ => String::from_utf8(bytes)
            .map_err(|error| line_after(&error.as_bytes()[..error.utf8_error().valid_up_to()]))?,
    };
    if let Some(nul) = text.find('\0') {
        return Err(line_after(&text.as_bytes()[..nul]));
    }
    // Files that were joined with `cat` have a mark at the start of each.
    if text.contains("\n\u{feff}") {
        text = text.replace("\n\u{feff}", "\n");
    }
    text.drain(..text.len() - text.trim_start_matches('\u{feff}').len());
    Ok(text)
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, usize> {
    let (pairs, rest) = bytes.as_chunks();
    let mut text = String::with_capacity(pairs.len());
    for decoded in char::decode_utf16(pairs.iter().copied().map(unit)) {
        text.push(decoded.map_err(|_| line_after(text.as_bytes()))?);
    }
    if rest.is_empty() {
        Ok(text)
    } else {
        Err(line_after(text.as_bytes()))
    }
}

fn line_after(bytes: &[u8]) -> usize {
    1 + bytes.iter().filter(|byte| **byte == b'\n').count()
}
